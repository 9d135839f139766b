// What Python sends. Lengths are in device pixels. This file is for the type checker only.

/**
 * @typedef {object} Side An axis of the picture.
 * @property {number} axis
 * @property {number} start
 * @property {number} stop
 * @property {number} cell The length of one cell.
 * @property {number} factor How many cells share a pixel.
 * @property {[number, string][]} ticks
 *
 * @typedef {object} Line Heights are 16-bit, and 65535 is a gap.
 * @property {DataView} low
 * @property {DataView} high
 * @property {DataView} marks
 * @property {[string, string]} ends
 *
 * @typedef {object} Facet
 * @property {number} top
 * @property {number} left
 * @property {Record<string, number>} at Its position on each facet axis.
 * @property {string} label
 *
 * @typedef {object} Histogram
 * @property {number[]} counts
 * @property {string[]} fills
 * @property {[number, number]} domain
 * @property {[string, string]} labels Of the domain's ends.
 * @property {[number, number]} handles Where the scale's ends lie in the domain, from 0 to 1.
 * @property {[string, string]} ends Of the scale.
 *
 * @typedef {object} Frame It has one of `codes`, `rgb` and `line`, each facet after facet.
 * @property {DataView} [codes]
 * @property {DataView} [rgb]
 * @property {Line} [line]
 * @property {DataView} palette
 * @property {[number, number]} shape How many values a facet has, down and across.
 * @property {[number, number]} pixel The height and width of one of them.
 * @property {[number, number]} facet
 * @property {[number, number]} size
 * @property {number} density
 * @property {(Side | null)[]} sides
 * @property {Facet[]} facets
 * @property {number[][]} rings
 * @property {string[] | null} texts
 * @property {string} code
 * @property {Record<string, string>} coordinates
 * @property {string} caption Markup.
 * @property {Histogram | null} histogram
 *
 * @typedef {object} Axis
 * @property {string} name
 * @property {number} size
 * @property {string} accent
 * @property {string} role
 * @property {string[]} roles
 * @property {[string, number, number][]} marks A colour, a start and a stop.
 *
 * @typedef {object} Controls
 * @property {string} head Markup.
 * @property {Axis[]} axes
 * @property {number[]} paging
 * @property {[string, string][]} parts
 * @property {string[]} cmaps
 * @property {boolean} zoomed
 * @property {Record<string, any>} settings
 *
 * @typedef {object} Status What goes with the cursor and may change without a new frame.
 * @property {number[]} index
 * @property {string} [readout]
 * @property {{spans: Record<string, [number, number]>, code: string, figures: string} | null} [selected]
 * @property {{axis: number, code: string, line: (Line & {factor: number, points: number}) | null} | null} [profile]
 * @property {{name: string, label: string, status: string, share: number, error: string}[]} jobs
 * @property {boolean} [ahead] Whether frames are cheap enough to fetch unasked.
 * @property {boolean} [seeking]
 * @property {string} [note]
 * @property {string} [error]
 */
export {};
