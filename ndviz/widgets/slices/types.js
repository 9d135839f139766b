// What Python sends. Lengths are in device pixels. This file is for the type checker only.

/**
 * @typedef {object} Side An axis of the picture.
 * @property {number} axis
 * @property {number} start
 * @property {number} stop
 * @property {number} cell The length of one cell.
 * @property {number} factor How many cells share a pixel.
 * @property {boolean} flipped Whether it starts at the bottom.
 *
 * @typedef {object} Facet
 * @property {number} top
 * @property {number} left
 * @property {Record<string, number>} at Its position on each facet axis.
 * @property {string} label
 *
 * @typedef {object} Histogram
 * @property {string} name
 * @property {boolean} on
 * @property {string} colour
 * @property {number[]} counts
 * @property {string[]} fills
 * @property {boolean} log
 * @property {[number, number]} domain
 * @property {[number, number]} range Of the scale.
 * @property {[string, string]} labels Of the domain's ends.
 * @property {[string, string]} ends Of the scale.
 *
 * @typedef {object} Levels
 * @property {Record<string, {levels: ArrayBufferView, codes: ArrayBufferView}>} planes Levels go channel by channel.
 * @property {ArrayBufferView} ramps A palette for each channel.
 * @property {number} gain
 *
 * @typedef {object} Sheet An overlay.
 * @property {ArrayBufferView} codes
 * @property {ArrayBufferView} rgba
 * @property {[number, number]} shape
 * @property {number} outline
 * @property {number} outline_alpha
 *
 * @typedef {object} Plane It has `codes` or `rgb`, facet after facet.
 * @property {ArrayBufferView} [codes]
 * @property {ArrayBufferView} [rgb]
 * @property {ArrayBufferView} palette RGBA for each code.
 * @property {Record<string, Sheet>} sheets
 * @property {boolean} line
 * @property {boolean} framed Whether a line runs round each facet.
 * @property {[number, number]} shape How many values a facet has, down and across.
 * @property {[number, number]} pixel The height and width of one of them.
 * @property {[number, number]} facet
 * @property {(Side | null)[]} sides
 * @property {Facet[]} facets
 * @property {number[][]} rings Each a y, an x, a radius and a code.
 *
 * @typedef {object} Surroundings
 * @property {Record<string, Plane>} others The other planes of an ortho view.
 * @property {[number, number]} size
 * @property {number} density
 * @property {[number, string, number][][]} ticks Left and top: an offset, a text and its step.
 * @property {number} margin CSS pixels for the ticks on the left.
 * @property {[number, number, string][]} marks
 * @property {[number, string] | null} bar The scale bar's length and text.
 * @property {string} code
 *
 * @typedef {Plane & Surroundings} Raster
 * @typedef {Raster & Extras} Frame
 *
 * @typedef {object} Extras
 * @property {string[] | null} texts
 * @property {number} foot The room for them under a line.
 * @property {Record<string, string>} coordinates
 * @property {string} caption Markup.
 * @property {Histogram[]} histograms
 * @property {Volume} [volume]
 *
 * @typedef {object} Volume As in volume.py.
 * @property {Record<string, {codes: ArrayBufferView, rgba: ArrayBufferView, shape: number[], kind: string, opacity: number}>} bodies
 * @property {number[]} extents
 * @property {[number[], number][]} rings
 * @property {[number[], string][]} axes
 *
 * @typedef {object} Axis
 * @property {string} name
 * @property {string} title With its unit.
 * @property {number} size
 * @property {string} accent
 * @property {string} role
 * @property {string[]} roles
 * @property {[string, number, number][]} marks A colour, a start and a stop.
 *
 * @typedef {object} Controls
 * @property {string} head Markup.
 * @property {string} name The user's variable.
 * @property {boolean} fills Whether it is as wide as the cell.
 * @property {boolean} solid Whether the array has three axes for a volume.
 * @property {boolean} composite
 * @property {boolean} collapsed
 * @property {string} arrow The way that the rows run.
 * @property {[string, number][]} overlays Each a name and an opacity.
 * @property {Axis[]} axes
 * @property {number[]} paging
 * @property {[string, string][]} parts
 * @property {string[]} cmaps
 * @property {boolean} zoomed
 * @property {Record<string, any>} settings
 *
 * @typedef {object} Status What goes with the cursor and may change without a new frame.
 * @property {number[]} index
 * @property {number[]} [turn]
 * @property {string} [readout]
 * @property {string} [call] The call of `show` that draws the view.
 * @property {{spans: Record<string, [number, number]>, code: string, statistics: string} | null} [selected]
 * @property {{axis: number, code: string, frame: (Raster & {caption: string}) | null} | null} [profile]
 * @property {{name: string, label: string, status: string, share: number, error: string}[]} jobs
 * @property {boolean} [ahead] Whether frames are cheap enough to fetch unasked.
 * @property {boolean} [seeking]
 * @property {boolean} [looking] Whether the value at the cursor is still being read.
 * @property {string} [note]
 * @property {string} [error]
 */
export {};
