/** @import {Frame, Line} from "./types.js" */

const NO_HEIGHT = 65535;
const scratch = document.createElement("canvas");

/** @param {DataView} view */
function bytesOf(view) {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/**
 * @param {Frame} frame
 * @param {number} code
 */
export function colourOf(frame, code) {
  return `rgb(${bytesOf(frame.palette).subarray(3 * code, 3 * code + 3).join()})`;
}

/**
 * SVG path data for some points of a line, and where the marked ones are. A point that stands
 * for several cells is a stroke from their least to their greatest value.
 * @param {Line} line
 * @param {number} first
 * @param {number} count
 * @param {number} pitch
 * @param {number} height
 */
export function traced(line, first, count, pitch, height) {
  const margin = height / 16;
  /** @param {number} level */
  const y = (level) => margin + (height - 2 * margin) * (1 - level / (NO_HEIGHT - 1));
  let [stroke, dots, pen] = ["", "", "M"];
  /** @type {[number, number][]} */
  const marks = [];
  for (let n = 0; n < count; n++) {
    const [low, high] = [line.low, line.high].map((heights) => heights.getUint16(2 * (first + n), true));
    const [x, code] = [(n + 0.5) * pitch, line.marks.getUint8(first + n)];
    if (code) marks.push([x, code]);
    if (low !== NO_HEIGHT) {
      const [from, to] = n % 2 ? [high, low] : [low, high];
      stroke += `${pen}${x},${y(from)}V${y(to)}`;
      dots += `M${x},${y(low)}h0`;
    }
    pen = low === NO_HEIGHT ? "M" : "L";
  }
  return { stroke, dots, marks };
}

/**
 * All facets, one under the other, at one pixel for each value.
 * @param {Frame} frame
 */
function sheetOf(frame) {
  const image = new ImageData(frame.shape[1], frame.shape[0] * frame.facets.length);
  const { data } = image;
  const colours = bytesOf(frame.rgb ?? frame.palette);
  const codes = frame.codes && bytesOf(frame.codes);
  for (let n = 0, at = 0; at < data.length; n++) {
    const from = 3 * (codes ? codes[n] : n);
    data[at++] = colours[from];
    data[at++] = colours[from + 1];
    data[at++] = colours[from + 2];
    data[at++] = 255;
  }
  return image;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Frame} frame
 * @param {number} number
 * @param {ImageData} sheet
 */
function paintCells(pen, frame, number, sheet) {
  const [rows, cols] = frame.shape;
  if (scratch.width !== cols || scratch.height !== rows) [scratch.width, scratch.height] = [cols, rows];
  scratch.getContext("2d")?.putImageData(sheet, 0, -number * rows, 0, number * rows, cols, rows);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(scratch, 0, 0, frame.facet[1], frame.facet[0]);
  if (!frame.texts) return;
  const [height, width] = frame.pixel;
  pen.textAlign = "center";
  for (let n = 0; n < rows * cols; n++) {
    const at = number * rows * cols + n;
    const [red, green, blue] = [...sheet.data.subarray(4 * at, 4 * at + 3)].map((part) => (part / 255) ** 2.2);
    pen.fillStyle = 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
    pen.fillText(frame.texts[at], ((n % cols) + 0.5) * width, (Math.floor(n / cols) + 0.5) * height, width - 2);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Frame} frame
 * @param {number} number
 * @param {Line} line
 * @param {string} ink
 */
function paintLine(pen, frame, number, line, ink) {
  const { density, texts } = frame;
  const [count, pitch] = [frame.shape[1], frame.pixel[1]];
  const height = frame.facet[0] - (texts ? 16 * density : 0);
  const { stroke, dots, marks } = traced(line, number * count, count, pitch, height);
  pen.fillStyle = "#80808014";
  pen.fillRect(0, 0, frame.facet[1], height);
  pen.lineCap = pen.lineJoin = "round";
  pen.strokeStyle = "#3d8bdc";
  pen.lineWidth = 1.25 * density;
  pen.stroke(new Path2D(stroke));
  pen.lineWidth = 5 * density;
  if (pitch > 7 * density) pen.stroke(new Path2D(dots));
  for (const [x, code] of marks) {
    pen.fillStyle = colourOf(frame, code);
    pen.fillRect(Math.round(x - density), 0, Math.ceil(2 * density), height);
  }
  pen.textAlign = "center";
  pen.fillStyle = ink;
  texts?.slice(number * count, (number + 1) * count).forEach((text, n) => {
    pen.fillText(text, (n + 0.5) * pitch, height + 9 * density, pitch - 2);
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Frame} frame
 */
function paintRings(pen, frame) {
  for (const isHalo of [true, false]) {
    pen.lineWidth = (isHalo ? 5 : 2.5) * frame.density;
    for (const [number, row, col, code] of frame.rings) {
      const { top, left } = frame.facets[number];
      pen.strokeStyle = isHalo ? "#fff" : colourOf(frame, code);
      pen.beginPath();
      pen.arc(left + (col + 0.5) * frame.pixel[1], top + (row + 0.5) * frame.pixel[0], 9 * frame.density, 0, 7);
      pen.stroke();
    }
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Frame} frame
 */
export function paint(canvas, frame) {
  // A frame made for a coarser screen, as in a saved page, still gets sharp text.
  const enlarged = Math.max(1, Math.min(devicePixelRatio / frame.density, 4096 / Math.max(...frame.size)));
  const [height, width] = frame.size.map((side) => Math.round(side * enlarged));
  if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
  canvas.style.width = `${frame.size[1] / frame.density}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));

  const ink = getComputedStyle(canvas).color;
  pen.resetTransform();
  pen.fillStyle = Number(ink.match(/[\d.]+/g)?.[1]) > 128 ? "#111" : "#fff";
  pen.fillRect(0, 0, width, height);
  pen.font = `${11 * frame.density}px Menlo, Consolas, monospace`;
  pen.textBaseline = "middle";

  const sheet = frame.line ? null : sheetOf(frame);
  frame.facets.forEach(({ top, left, label }, number) => {
    pen.setTransform(enlarged, 0, 0, enlarged, left * enlarged, top * enlarged);
    pen.textAlign = "left";
    pen.fillStyle = ink;
    pen.fillText(label, 0, -7 * frame.density, frame.facet[1]);
    if (sheet) paintCells(pen, frame, number, sheet);
    else if (frame.line) paintLine(pen, frame, number, frame.line, ink);
  });
  pen.setTransform(enlarged, 0, 0, enlarged, 0, 0);
  paintRings(pen, frame);
}
