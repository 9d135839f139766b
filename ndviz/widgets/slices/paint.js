/** @import {Frame, Raster} from "./types.js" */

const scratch = document.createElement("canvas");

/** @param {DataView} view */
function bytesOf(view) {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/**
 * All facets, one under the other, at one pixel for each value.
 * @param {Raster} raster
 */
function sheetOf(raster) {
  const sheet = new ImageData(raster.shape[1], raster.shape[0] * raster.facets.length);
  const { data } = sheet;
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
  return sheet;
}

/**
 * Each cell's value: on the cell, in black or white, or under a line in the page's ink.
 * @param {CanvasRenderingContext2D} pen
 * @param {Raster & Partial<Frame>} frame
 * @param {number} number Of the facet.
 * @param {ImageData} sheet
 */
function paintTexts(pen, frame, number, sheet) {
  if (!frame.texts) return;
  const count = frame.texts.length / frame.facets.length;
  const cols = frame.line ? count : frame.shape[1];
  const [height, width] = frame.pixel;
  pen.textAlign = "center";
  for (let n = 0; n < count; n++) {
    const at = number * count + n;
    const [red, green, blue] = [...sheet.data.subarray(4 * at, 4 * at + 3)].map((part) => (part / 255) ** 2.2);
    if (!frame.line) pen.fillStyle = 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
    const y = frame.foot ? frame.facet[0] - frame.foot / 2 : (Math.floor(n / cols) + 0.5) * height;
    pen.fillText(frame.texts[at], ((n % cols) + 0.5) * width, y, width - 2);
  }
}

/**
 * The same rings as in raster.py.
 * @param {CanvasRenderingContext2D} pen
 * @param {Raster} raster
 */
function paintRings(pen, raster) {
  for (const isHalo of [true, false]) {
    pen.lineWidth = (isHalo ? 4.8 : 2.4) * raster.density;
    for (const [y, x, radius, code] of raster.rings) {
      pen.strokeStyle = isHalo ? "#fff" : `rgb(${bytesOf(raster.palette).subarray(4 * code, 4 * code + 3).join()})`;
      pen.beginPath();
      pen.arc(x, y, radius, 0, 7);
      pen.stroke();
    }
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Raster} raster
 */
export function paint(canvas, raster) {
  // A raster made for a coarser screen, as in a saved page, still gets sharp text.
  const enlarged = Math.max(1, Math.min(devicePixelRatio / raster.density, 4096 / Math.max(...raster.size)));
  const [height, width] = raster.size.map((side) => Math.round(side * enlarged));
  if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
  canvas.style.width = `${raster.size[1] / raster.density}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));

  const ink = getComputedStyle(canvas).color;
  pen.resetTransform();
  pen.fillStyle = Number(ink.match(/[\d.]+/g)?.[1]) > 128 ? "#111" : "#fff";
  pen.fillRect(0, 0, width, height);
  pen.font = `${11 * raster.density}px Menlo, Consolas, monospace`;
  pen.textBaseline = "middle";
  pen.imageSmoothingEnabled = false;

  const [sheet, [rows, cols]] = [sheetOf(raster), raster.shape];
  if (scratch.width !== cols || scratch.height !== rows) [scratch.width, scratch.height] = [cols, rows];
  raster.facets.forEach(({ top, left, label }, number) => {
    pen.setTransform(enlarged, 0, 0, enlarged, left * enlarged, top * enlarged);
    scratch.getContext("2d")?.putImageData(sheet, 0, -number * rows, 0, number * rows, cols, rows);
    pen.fillStyle = "#808080b0";
    if (raster.framed) pen.fillRect(-1, -1, raster.facet[1] + 2, raster.facet[0] + 2);
    pen.drawImage(scratch, 0, 0, raster.facet[1], raster.facet[0]);
    pen.textAlign = "left";
    pen.fillStyle = ink;
    pen.fillText(label, 0, -6 * raster.density, raster.facet[1]);
    paintTexts(pen, raster, number, sheet);
  });
  pen.setTransform(enlarged, 0, 0, enlarged, 0, 0);
  paintRings(pen, raster);
}
