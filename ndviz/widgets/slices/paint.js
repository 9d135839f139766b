/** @import {Frame, Plane, Raster, Sheet} from "./types.js" */

const scratch = document.createElement("canvas");

/** @param {Raster} raster */
export function planesOf(raster) {
  return /** @type {Plane[]} */ ([raster, ...Object.values(raster.others)]);
}

/** @param {ArrayBufferView} view A DataView in Jupyter, and a Uint8Array in Colab. */
export function bytesOf(view) {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/**
 * All facets, one under the other, at one pixel for each value.
 * @param {Plane} raster
 */
function imageOf(raster) {
  const image = new ImageData(raster.shape[1], raster.shape[0] * raster.facets.length);
  const { data } = image;
  if (raster.codes) {
    const [codes, words] = [bytesOf(raster.codes), new Uint32Array(data.buffer)];
    const colours = new Uint32Array(bytesOf(raster.palette).slice().buffer);
    for (let n = 0; n < words.length; n++) words[n] = colours[codes[n]];
  } else if (raster.rgb) {
    const rgb = bytesOf(raster.rgb);
    for (let from = 0, at = 0; at < data.length; ) {
      data[at++] = rgb[from++];
      data[at++] = rgb[from++];
      data[at++] = rgb[from++];
      data[at++] = 255;
    }
  }
  return image;
}

/**
 * Each cell's value: on the cell, in black or white, or under a line in the page's ink.
 * @param {CanvasRenderingContext2D} pen
 * @param {Plane & Partial<Frame>} frame
 * @param {number} number Of the facet.
 * @param {ImageData} image
 */
function paintTexts(pen, frame, number, image) {
  if (!frame.texts) return;
  const count = frame.texts.length / frame.facets.length;
  const cols = frame.line ? count : frame.shape[1];
  const [height, width] = frame.pixel;
  pen.textAlign = "center";
  for (let n = 0; n < count; n++) {
    const at = number * count + n;
    const [red, green, blue] = [...image.data.subarray(4 * at, 4 * at + 3)].map((part) => (part / 255) ** 2.2);
    if (!frame.line) pen.fillStyle = 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
    const y = frame.foot ? frame.facet[0] - frame.foot / 2 : (Math.floor(n / cols) + 0.5) * height;
    pen.fillText(frame.texts[at], ((n % cols) + 0.5) * width, y, width - 2);
  }
}

/**
 * One facet of an overlay at its size on the screen, with the same outlines as in raster.py.
 * @param {Sheet} sheet
 * @param {number} number
 * @param {number[]} size
 */
function overlayOf({ codes, rgba, shape, outline, outline_alpha }, number, [height, width]) {
  const [image, own, ids] = [new ImageData(width, height), bytesOf(codes), new Uint8Array(height * width)];
  const [words, colours] = [new Uint32Array(image.data.buffer), new Uint32Array(bytesOf(rgba).slice().buffer)];
  const cols = Uint32Array.from({ length: width }, (_, x) => ((x + 0.5) * shape[1]) / width);
  for (let y = 0, at = 0; y < height; y++) {
    const start = (number * shape[0] + Math.floor(((y + 0.5) * shape[0]) / height)) * shape[1];
    for (let x = 0; x < width; x++, at++) words[at] = colours[(ids[at] = own[start + cols[x]])];
  }
  for (let y = 0, at = 0, down = outline * width; outline && y < height; y++) {
    for (let x = 0; x < width; x++, at++) {
      const id = ids[at];
      if (id === 255) continue;
      const isRim =
        (x >= outline && ids[at - outline] !== id) ||
        (x < width - outline && ids[at + outline] !== id) ||
        (y >= outline && ids[at - down] !== id) ||
        (y < height - outline && ids[at + down] !== id);
      if (isRim) image.data[4 * at + 3] = outline_alpha;
    }
  }
  return image;
}

/** @type {WeakMap<Sheet, ImageData[]>} */
const overlayImages = new WeakMap();

/**
 * For each overlay, the image of each facet. A frame that is fetched ahead gets them at once.
 * @param {Plane} plane
 */
export function overlaysOf({ sheets, facets, facet }) {
  return Object.values(sheets).map((sheet) => {
    const images = overlayImages.get(sheet) ?? facets.map((_, number) => overlayOf(sheet, number, facet));
    overlayImages.set(sheet, images);
    return images;
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {ImageData} image
 * @param {number} top The first of its rows that is drawn.
 * @param {number} rows
 * @param {number[]} size
 */
function drawRows(pen, image, top, rows, [height, width]) {
  if (scratch.width < image.width || scratch.height < rows) [scratch.width, scratch.height] = [Math.max(scratch.width, image.width), Math.max(scratch.height, rows)];
  scratch.getContext("2d")?.putImageData(image, 0, -top, 0, top, image.width, rows);
  pen.drawImage(scratch, 0, 0, image.width, rows, 0, 0, width, height);
}

/**
 * The same rings as in raster.py.
 * @param {CanvasRenderingContext2D} pen
 * @param {Raster} raster
 * @param {number[][]} rings
 */
export function paintRings(pen, raster, rings) {
  for (const isHalo of [true, false]) {
    pen.lineWidth = (isHalo ? 4.8 : 2.4) * raster.density;
    for (const [y, x, radius, code] of rings) {
      pen.strokeStyle = isHalo ? "#fff" : `rgb(${bytesOf(raster.palette).subarray(4 * code, 4 * code + 3).join()})`;
      pen.beginPath();
      pen.arc(x, y, radius, 0, 7);
      pen.stroke();
    }
  }
}

/**
 * Gives the pen, set to draw in the raster's pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {Raster} raster
 */
export function cleared(canvas, raster) {
  // A raster made for a coarser screen, as in a saved page, still gets sharp text.
  const enlarged = Math.max(1, Math.min(devicePixelRatio / raster.density, 4096 / Math.max(...raster.size)));
  const [height, width] = raster.size.map((side) => Math.round(side * enlarged));
  if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
  canvas.style.width = `${raster.size[1] / raster.density}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));

  pen.resetTransform();
  pen.fillStyle = Number(getComputedStyle(canvas).color.match(/[\d.]+/g)?.[1]) > 128 ? "#111" : "#fff";
  pen.fillRect(0, 0, width, height);
  pen.font = `${11 * raster.density}px Menlo, Consolas, monospace`;
  pen.textBaseline = "middle";
  pen.imageSmoothingEnabled = false;
  pen.scale(enlarged, enlarged);
  return pen;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Raster} raster
 */
export function paint(canvas, raster) {
  const [pen, ink] = [cleared(canvas, raster), getComputedStyle(canvas).color];
  for (const plane of planesOf(raster)) {
    const [image, [rows], { facet }] = [imageOf(plane), plane.shape, plane];
    plane.facets.forEach(({ top, left, label }, number) => {
      pen.save();
      pen.translate(left, top);
      pen.fillStyle = "#808080b0";
      if (plane.framed) pen.fillRect(-1, -1, facet[1] + 2, facet[0] + 2);
      drawRows(pen, image, number * rows, rows, facet);
      for (const images of overlaysOf(plane)) drawRows(pen, images[number], 0, facet[0], facet);
      pen.textAlign = "left";
      pen.fillStyle = ink;
      pen.fillText(label, 0, -6 * raster.density, facet[1]);
      paintTexts(pen, plane, number, image);
      pen.restore();
    });
  }
  paintRings(pen, raster, planesOf(raster).flatMap((plane) => plane.rings));
}
