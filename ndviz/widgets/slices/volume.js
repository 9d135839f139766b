// This module draws a volume with WebGL. projection.py makes the same picture without a GPU.
//
// One triangle covers the canvas, so the fragment shader runs once for each pixel. It sends a ray
// into the box, and collects the colour indices that it passes. Each layer is drawn by itself.
import { bytesOf, clearedPen, paintRings } from "./paint.js";
/** @import {Frame, Volume} from "./types.js" */

// projection.py and raster.py have these numbers too.
const DIAGONAL_SHARE = 0.94;
const EXTINCTION = 40;
const RING_RADIUS = 7;
// The shader knows each way of blending by its position here.
const BLENDS = ["light", "translucent", "heat", "labels"];
// While a volume is being turned, it is drawn at this size and then enlarged.
const COARSE_SIDE = 256;

const VERTEX_SHADER = `#version 300 es
out vec2 at;
void main() {
  at = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4. - 1.;
  gl_Position = vec4(at, 0, 1);
}`;
const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform highp usampler3D indices;
uniform sampler2D colours;
uniform mat3 toBox;
uniform int blend;
uniform float opacity;
in vec2 at;
out vec4 colour;
const int TRANSLUCENT = 1, HEAT = 2, LABELS = 3;
vec4 colourOf(uint index) { return index == 0u ? vec4(0) : texelFetch(colours, ivec2(index, 0), 0); }
float largest(vec3 v) { return max(v.x, max(v.y, v.z)); }
void main() {
  vec3 start = toBox * vec3(at.x, -at.y, 0) * ${0.5 / DIAGONAL_SHARE};
  vec3 ray = toBox[2] + 1e-7;
  vec3 size = vec3(textureSize(indices, 0));
  // The ray is inside the box after the last of its near faces, and before the first far one.
  vec3 toLow = (-.5 - start) / ray;
  vec3 toHigh = (.5 - start) / ray;
  float entry = largest(min(toLow, toHigh));
  float leave = -largest(-max(toLow, toHigh));
  // It takes at least one step for each voxel along its steepest axis, so it misses no slice.
  float voxels = largest(abs(ray) * size);
  float stride = 1. / (voxels * ceil(250. / voxels));
  float t = entry + stride / 2.;
  uint highest = 0u;
  colour = vec4(0);
  for (; t < leave && colour.a < .995; t += stride) {
    uint index = texelFetch(indices, ivec3(clamp((start + t * ray + .5) * size, vec3(0), size - 1.)), 0).r;
    highest = max(highest, index);
    if (blend == LABELS && index > 0u) break;
    if (blend == TRANSLUCENT && index > 1u) {
      vec4 own = colourOf(index);
      colour += (1. - colour.a) * (1. - exp(-own.a * own.a * ${EXTINCTION}. * stride)) * vec4(own.rgb, 1);
    }
  }
  if (blend != TRANSLUCENT) colour = colourOf(highest);
  if (blend == HEAT) colour.rgb *= colour.a;
  if (blend == LABELS) colour.rgb *= clamp(.75 - 1.2 * t, .3, 1.);
  // Light has no alpha, so it is added to what is there.
  if (blend < HEAT) colour.a = 0.;
  colour *= opacity;
}`;

/**
 * Returns a matrix whose rows give the screen's x, its y, and the way into it.
 * @param {number[]} turn
 */
function rotationOf(turn) {
  const angles = turn.map((degrees) => (degrees * Math.PI) / 180);
  const [cos, cosUp] = angles.map(Math.cos);
  const [sin, sinUp] = angles.map(Math.sin);
  return [[cos, 0, -sin], [-sinUp * sin, cosUp, -sinUp * cos], [cosUp * sin, sinUp, cosUp * cos]];
}

/**
 * Returns the program of the two shaders, or null if it cannot be built.
 * @param {WebGL2RenderingContext} gl
 */
function linkedProgram(gl) {
  const program = gl.createProgram();
  for (const [type, source] of /** @type {const} */ ([[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]])) {
    const shader = /** @type {WebGLShader} */ (gl.createShader(type));
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  return gl.getProgramParameter(program, gl.LINK_STATUS) ? program : null;
}

/** Casts rays in WebGL2. A browser allows only a few contexts, so one is made only for a volume. */
export class RayCaster {
  /** This becomes false once WebGL has failed. The kernel then draws the volume. */
  isUsable = "WebGL2RenderingContext" in globalThis;
  /** @type {{gl: WebGL2RenderingContext, program: WebGLProgram} | null} */
  #context = null;
  /** @type {Map<ArrayBufferView, WebGLTexture>} */
  #textures = new Map();

  close() {
    this.#context?.gl.getExtension("WEBGL_lose_context")?.loseContext();
    this.#context = null;
    this.#textures.clear();
  }

  #open() {
    if (!this.isUsable || this.#context?.gl.isContextLost() === false) return;
    this.close();
    const gl = document.createElement("canvas").getContext("webgl2", { alpha: false, antialias: false });
    const program = gl && linkedProgram(gl);
    if (gl && program) this.#context = { gl, program };
    else this.isUsable = false;
  }

  /**
   * Binds the texture of some data, and returns whether it is new and has yet to be filled.
   * @param {WebGL2RenderingContext} gl
   * @param {number} unit
   * @param {number} target
   * @param {ArrayBufferView} data
   */
  #bind(gl, unit, target, data) {
    const known = this.#textures.get(data);
    const texture = known ?? gl.createTexture();
    this.#textures.set(data, texture);
    gl.activeTexture(unit);
    gl.bindTexture(target, texture);
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(target, filter, gl.NEAREST);
    return !known;
  }

  /**
   * Returns a canvas with the volume on it, or null if there is no WebGL.
   * @param {Volume} volume
   * @param {number[][]} rotation
   * @param {number} side
   * @param {boolean} isTranslucent
   */
  cast({ layers, extents }, rotation, side, isTranslucent) {
    this.#open();
    if (!this.#context) return null;
    const { gl, program } = this.#context;
    const inUse = Object.values(layers).flatMap(({ indices, rgba }) => [indices, rgba]);
    for (const [data, texture] of this.#textures) {
      if (inUse.includes(data)) continue;
      this.#textures.delete(data);
      gl.deleteTexture(texture);
    }
    if (gl.canvas.width !== side || gl.canvas.height !== side) gl.canvas.width = gl.canvas.height = side;
    const uniform = (/** @type {string} */ name) => gl.getUniformLocation(program, name);
    gl.viewport(0, 0, side, side);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.useProgram(program);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    gl.uniform1i(uniform("colours"), 1);
    gl.uniformMatrix3fv(uniform("toBox"), false, rotation.flatMap((row) => row.map((part, axis) => part / extents[axis])));
    for (const { indices, rgba, shape: [depth, height, width], blend, opacity } of Object.values(layers)) {
      if (this.#bind(gl, gl.TEXTURE0, gl.TEXTURE_3D, indices)) {
        gl.texImage3D(gl.TEXTURE_3D, 0, gl.R8UI, width, height, depth, 0, gl.RED_INTEGER, gl.UNSIGNED_BYTE, bytesOf(indices));
      }
      if (this.#bind(gl, gl.TEXTURE1, gl.TEXTURE_2D, rgba)) {
        gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 256, 1, 0, gl.RGBA, gl.UNSIGNED_BYTE, bytesOf(rgba));
      }
      gl.uniform1i(uniform("blend"), BLENDS.indexOf(blend === "light" && isTranslucent ? "translucent" : blend));
      gl.uniform1f(uniform("opacity"), opacity);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    }
    return gl.canvas;
  }
}

/**
 * Draws the twelve edges of the box.
 * @param {CanvasRenderingContext2D} pen
 * @param {(point: number[]) => [number, number]} onScreen
 */
function paintBox(pen, onScreen) {
  pen.strokeStyle = "#9696966e";
  pen.beginPath();
  for (const axis of [0, 1, 2]) {
    for (const others of [[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]]) {
      const [from, to] = [-0.5, 0.5].map((end) => onScreen([...others.slice(0, axis), end, ...others.slice(axis)]));
      pen.moveTo(from[1], from[0]);
      pen.lineTo(to[1], to[0]);
    }
  }
  pen.stroke();
}

/**
 * Paints a volume in its box. Returns the marks for its axes, or null if there is no WebGL.
 * @param {HTMLCanvasElement} canvas
 * @param {RayCaster} caster
 * @param {Frame & {volume: Volume}} frame
 * @param {{turn: number[], isTranslucent: boolean, isCoarse: boolean}} options
 * @returns {Frame["marks"] | null}
 */
export function paintVolume(canvas, caster, frame, { turn, isTranslucent, isCoarse }) {
  const { volume, density, size: [side] } = frame;
  const rotation = rotationOf(turn);
  const image = caster.cast(volume, rotation, isCoarse ? Math.min(side, COARSE_SIDE) : side, isTranslucent);
  if (!image) return null;
  const pen = clearedPen(canvas, frame);
  pen.drawImage(image, 0, 0, side, side);
  /** @type {(point: number[]) => [number, number]} */
  const onScreen = (point) => {
    const [x, y] = rotation.map((row) => row.reduce((sum, part, n) => sum + part * point[n] * volume.extents[n], 0));
    return [side * (0.5 + DIAGONAL_SHARE * y), side * (0.5 + DIAGONAL_SHARE * x)];
  };
  pen.lineWidth = density;
  paintBox(pen, onScreen);
  paintRings(pen, frame, volume.rings.map(([point, colourIndex]) => [...onScreen(point), RING_RADIUS * density, colourIndex]));
  return volume.axes.map(([point, name]) => [...onScreen(point), name]);
}
