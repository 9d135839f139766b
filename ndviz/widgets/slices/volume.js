import { bytesOf, cleared, paintRings } from "./paint.js";
/** @import {Frame, Volume} from "./types.js" */

// projection.py has these too, and draws the same picture without WebGL.
const FILL = 0.94;
const EXTINCTION = 40;
const KINDS = ["light", "translucent", "heat", "labels"];

const VERTEX_SHADER = `#version 300 es
out vec2 at;
void main() {
  at = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4. - 1.;
  gl_Position = vec4(at, 0, 1);
}`;
// A ray takes a step for each voxel along its steepest axis at least, so it passes over no slice.
const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform highp usampler3D codes;
uniform sampler2D colours;
uniform mat3 toBox;
uniform int kind;
uniform float opacity;
in vec2 at;
out vec4 colour;
vec4 colourOf(uint code) { return code == 0u ? vec4(0) : texelFetch(colours, ivec2(code, 0), 0); }
void main() {
  vec3 start = toBox * vec3(at.x, -at.y, 0) * ${0.5 / FILL}, ray = toBox[2] + 1e-7, size = vec3(textureSize(codes, 0));
  vec3 one = (-.5 - start) / ray, other = (.5 - start) / ray, near = min(one, other), far = max(one, other), pace = abs(ray) * size;
  float most = max(pace.x, max(pace.y, pace.z)), stride = 1. / (most * ceil(250. / most)), end = min(far.x, min(far.y, far.z));
  float t = max(near.x, max(near.y, near.z)) + stride / 2.;
  uint found = 0u;
  colour = vec4(0);
  for (; t < end && colour.a < .995; t += stride) {
    uint code = texelFetch(codes, ivec3(clamp((start + t * ray + .5) * size, vec3(0), size - 1.)), 0).r;
    found = max(found, code);
    if (kind == 3 && code > 0u) break;
    if (kind == 1 && code > 1u) {
      vec4 own = colourOf(code);
      colour += (1. - colour.a) * (1. - exp(-own.a * own.a * ${EXTINCTION}. * stride)) * vec4(own.rgb, 1);
    }
  }
  if (kind != 1) colour = colourOf(found);
  if (kind == 2) colour.rgb *= colour.a;
  if (kind == 3) colour.rgb *= clamp(.75 - 1.2 * t, .3, 1.);
  if (kind < 2) colour.a = 0.;
  colour *= opacity;
}`;

/**
 * Rows for the screen's x, its y, and the way into it.
 * @param {number[]} turn
 */
function rotationOf(turn) {
  const [[cos, cosUp], [sin, sinUp]] = [Math.cos, Math.sin].map((part) => turn.map((angle) => part((angle * Math.PI) / 180)));
  return [[cos, 0, -sin], [-sinUp * sin, cosUp, -sinUp * cos], [cosUp * sin, sinUp, cosUp * cos]];
}

/** Casts rays in WebGL2. A browser allows few contexts, so one is made only for a volume. */
export class Caster {
  /** @type {WebGL2RenderingContext | null} */ #gl = null;
  /** @type {WebGLProgram | null} */ #program = null;
  /** @type {Map<ArrayBufferView, WebGLTexture>} */ #textures = new Map();
  #hasFailed = !("WebGL2RenderingContext" in globalThis);

  get isUsable() {
    return !this.#hasFailed;
  }

  close() {
    this.#gl?.getExtension("WEBGL_lose_context")?.loseContext();
    this.#gl = null;
    this.#textures.clear();
  }

  #context() {
    if (this.#gl && !this.#gl.isContextLost()) return this.#gl;
    this.close();
    const gl = this.#hasFailed ? null : document.createElement("canvas").getContext("webgl2", { alpha: false, antialias: false });
    if (gl) {
      const program = (this.#program = gl.createProgram());
      for (const [type, source] of /** @type {const} */ ([[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]])) {
        const shader = /** @type {WebGLShader} */ (gl.createShader(type));
        gl.shaderSource(shader, source);
        gl.compileShader(shader);
        gl.attachShader(program, shader);
      }
      gl.linkProgram(program);
      if (gl.getProgramParameter(program, gl.LINK_STATUS)) this.#gl = gl;
    }
    this.#hasFailed = !this.#gl;
    return this.#gl;
  }

  /**
   * @param {WebGL2RenderingContext} gl
   * @param {ArrayBufferView} data Codes of this shape, or else a table of colours.
   * @param {number[]} [shape]
   */
  #bind(gl, data, shape) {
    const [target, isNew] = [shape ? gl.TEXTURE_3D : gl.TEXTURE_2D, !this.#textures.has(data)];
    if (isNew) this.#textures.set(data, gl.createTexture());
    gl.activeTexture(shape ? gl.TEXTURE0 : gl.TEXTURE1);
    gl.bindTexture(target, this.#textures.get(data) ?? null);
    if (!isNew) return;
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(target, filter, gl.NEAREST);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    if (shape) gl.texImage3D(target, 0, gl.R8UI, shape[2], shape[1], shape[0], 0, gl.RED_INTEGER, gl.UNSIGNED_BYTE, bytesOf(data));
    else gl.texImage2D(target, 0, gl.RGBA, 256, 1, 0, gl.RGBA, gl.UNSIGNED_BYTE, bytesOf(data));
  }

  /**
   * Gives a canvas with the volume on it, or null if there is no WebGL.
   * @param {Volume} volume
   * @param {number[][]} rotation
   * @param {number} side
   * @param {boolean} isTranslucent
   */
  cast({ bodies, extents }, rotation, side, isTranslucent) {
    const [gl, program] = [this.#context(), this.#program];
    if (!gl || !program) return null;
    const used = Object.values(bodies).flatMap(({ codes, rgba }) => [codes, rgba]);
    for (const [data, texture] of this.#textures) {
      if (!used.includes(data) && this.#textures.delete(data)) gl.deleteTexture(texture);
    }
    if (gl.canvas.width !== side || gl.canvas.height !== side) gl.canvas.width = gl.canvas.height = side;
    const uniform = (/** @type {string} */ name) => gl.getUniformLocation(program, name);
    gl.viewport(0, 0, side, side);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.useProgram(program);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.uniform1i(uniform("colours"), 1);
    gl.uniformMatrix3fv(uniform("toBox"), false, rotation.flatMap((row) => row.map((part, axis) => part / extents[axis])));
    for (const { codes, rgba, shape, kind, opacity } of Object.values(bodies)) {
      this.#bind(gl, codes, shape);
      this.#bind(gl, rgba);
      gl.uniform1i(uniform("kind"), KINDS.indexOf(kind === "light" && isTranslucent ? "translucent" : kind));
      gl.uniform1f(uniform("opacity"), opacity);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    }
    return gl.canvas;
  }
}

/**
 * Paints a volume in its box, and gives the marks for its axes. Null if there is no WebGL.
 * @param {HTMLCanvasElement} canvas
 * @param {Caster} caster
 * @param {Frame & {volume: Volume}} frame
 * @param {{turn: number[], isTranslucent: boolean, isCoarse: boolean}} how
 * @returns {Frame["marks"] | null}
 */
export function paintVolume(canvas, caster, frame, { turn, isTranslucent, isCoarse }) {
  const [{ volume }, [side], rotation] = [frame, frame.size, rotationOf(turn)];
  const image = caster.cast(volume, rotation, isCoarse ? Math.min(side, 256) : side, isTranslucent);
  if (!image) return null;
  const pen = cleared(canvas, frame);
  pen.drawImage(image, 0, 0, side, side);
  /** @type {(point: number[]) => [number, number]} */
  const placed = (point) => {
    const [x, y] = rotation.map((row) => side / 2 + FILL * side * row.reduce((sum, part, n) => sum + part * point[n] * volume.extents[n], 0));
    return [y, x];
  };
  const corner = (/** @type {number} */ bits) => placed([1, 2, 4].map((bit) => (bits & bit ? 0.5 : -0.5)));
  [pen.strokeStyle, pen.lineWidth] = ["#9696966e", frame.density];
  pen.beginPath();
  for (let bits = 0; bits < 8; bits++) {
    for (const [from, to] of [1, 2, 4].flatMap((bit) => (bits & bit ? [] : [[corner(bits), corner(bits | bit)]]))) {
      pen.moveTo(from[1], from[0]);
      pen.lineTo(to[1], to[0]);
    }
  }
  pen.stroke();
  paintRings(pen, frame, volume.rings.map(([point, code]) => [...placed(point), 7 * frame.density, code]));
  return volume.axes.map(([point, name]) => [...placed(point), name]);
}
