import { overlaysOf } from "./paint.js";
/** @import {Model} from "../dom.js" */
/** @import {Controls, Frame, Levels, Status} from "./types.js" */

// Gestures after which the frame at the cursor is still the current view.
const HARMLESS = ["index", "region", "profile", "screen"];
const VOLUME_FRAMES = 2;
const KEPT_FRAMES = 24;
const FRAMES_AHEAD = 4;
const PATIENCE_MS = 400;
const LOOKUP_MS = 100;

/**
 * @param {number[]} index
 * @param {number[]} paging
 */
export function keyOf(index, paging) {
  return index.map((at, axis) => (paging[axis] ? Math.floor(at / paging[axis]) : 0)).join(",");
}

/**
 * Puts the buffers back where Python took them out.
 * @param {any} value
 * @param {ArrayBufferView[]} buffers
 * @returns {any}
 */
export function restored(value, buffers) {
  if (value === null || typeof value !== "object" || Array.isArray(value) || ArrayBuffer.isView(value)) return value;
  if ("buffer" in value) return buffers[value.buffer];
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, restored(item, buffers)]));
}

/**
 * The page's side of the conversation that protocol.py describes. Gestures made while a request
 * is under way wait, and a later one replaces an earlier one of its kind.
 */
export class Link {
  /** @type {Controls | null} */ controls = null;
  /** @type {Status} */ status = { index: [], jobs: [] };
  /** The cursor as the person has set it, which the kernel may not know yet. @type {number[]} */
  index = [];
  /** The frame for that index, or else the last that came. @type {Frame | null} */ frame = null;
  /** What is under the pointer. */ hovered = "";
  /** Whether a gesture has gone unanswered for a while. */ overdue = false;
  /** Whether frames of a running cell have come since, and are shown in its place. */ isFollowing = false;
  /** How a volume is turned, which the kernel may not know yet. */ turn = [0, 0];
  /** The viewport that a drag has asked for. @type {Record<number, number[]>} */ panned = {};
  /** Whether the pointer holds the volume. */ isTurning = false;
  /** The frame as the page has repainted it, until the kernel's own comes. @type {Frame | null} */ draft = null;
  /** @type {{frame: Frame, levels?: Levels | null} | null} */ #levels = null;
  #wantsLevels = false;

  #name = Math.random().toString(36).slice(2);
  #sent = 0;
  #epoch = -1;
  /** @type {Map<string, {frame: Frame, final: boolean}>} */ #frames = new Map();
  /** @type {Set<string>} */ #ordered = new Set();
  /** @type {Map<string, any[]>} */ #gestures = new Map();
  /** @type {{id: string, kinds: string[]} | null} */ #pending = null;
  /** @type {object | null} */ #probe = null;
  /** Where the pointer is, to ask again while its value is being read. @type {object | null} */ #place = null;
  #heading = { axis: -1, step: 1, stepping: false };
  #pointing = false;
  #wantsNews = false;
  #timers = { news: 0, patience: 0, probe: 0 };
  #model;
  #changed;

  /**
   * @param {Pick<Model, "on" | "off" | "send">} model
   * @param {() => void} changed
   */
  constructor(model, changed) {
    this.#model = model;
    this.#changed = changed;
    model.on("msg:custom", this.#receive);
  }

  close() {
    this.#model.off("msg:custom", this.#receive);
    Object.values(this.#timers).forEach(clearTimeout);
  }

  get #key() {
    return keyOf(this.index, this.controls?.paging ?? []);
  }

  /** Whether the kernel has yet to answer a gesture. */
  get isWaiting() {
    return this.#gestures.size > 0 || Boolean(this.#pending?.kinds.length);
  }

  /** Whether one of those gestures may change the picture. */
  get awaitsChange() {
    const painted = [...(this.draft ? ["range"] : []), ...(this.frame?.volume ? ["turn"] : [])];
    return this.#awaited.some((kind) => !HARMLESS.includes(kind) && !painted.includes(kind));
  }

  /** Whether the person has done something that the kernel has yet to answer. */
  get awaitsPerson() {
    return this.#awaited.some((kind) => kind !== "screen");
  }

  get #awaited() {
    return [...this.#gestures.keys(), ...(this.#pending?.kinds ?? [])];
  }

  /** The values of the current frame, if they have come. */
  get levels() {
    return this.#levels?.frame === this.frame ? this.#levels.levels : null;
  }

  /** @param {boolean} wanted Whether a range may be dragged next. */
  expectDrag(wanted) {
    this.#wantsLevels = wanted;
    this.#send();
  }

  /** @param {Frame | null} draft */
  redraw(draft = this.draft) {
    this.draft = draft;
    this.#changed();
  }

  /** Whether `frame` is the one for `index`. */
  get isCurrent() {
    return this.#frames.has(this.#key);
  }

  /**
   * @param {any[]} gesture A verb that gestures.py or the widget knows, and its details.
   * @param {string} [kind] Gestures of one kind replace each other while they wait.
   */
  act(gesture, kind = JSON.stringify(gesture) + this.#gestures.size) {
    this.#gestures.delete(kind);
    this.#gestures.set(kind, gesture);
    this.isFollowing = false;
    this.#clearNotices();
    this.#losePatienceSoon();
    // A reply can be lost, so a person who has waited may always try again.
    if (this.overdue && kind !== "index") this.#pending = null;
    this.#send();
  }

  /** @param {Record<string, any>} settings */
  set(settings) {
    this.act(["set", settings], Object.keys(settings).join());
  }

  /** @param {Record<number, number>} positions The cursor's new place on some axes. */
  move(positions) {
    for (const [axis, at] of Object.entries(positions)) {
      const step = at - this.index[+axis];
      if (step && this.controls?.paging[+axis] === 1) {
        this.#heading = { axis: +axis, step: Math.sign(step), stepping: Math.abs(step) === 1 };
      }
    }
    this.index = this.index.map((at, axis) => positions[axis] ?? at);
    this.frame = this.#frames.get(this.#key)?.frame ?? this.frame;
    [this.hovered, this.#pointing, this.draft] = ["", false, null];
    this.set({ index: this.index });
    this.#changed();
  }

  /**
   * Fetch the neighbours along an axis, before the first step is taken.
   * @param {number} axis
   */
  expectSteps(axis) {
    this.#heading = { ...this.#heading, axis };
    this.#askSoon();
  }

  /** @param {{index: number[], spans: object} | null} place */
  hover(place) {
    this.#probe = this.#place = place;
    this.#pointing = place !== null;
    this.hovered = place ? `${this.controls?.name}[${place.index.join(", ")}] = …` : "";
    this.#send();
    this.#changed();
  }

  /** The indices of nearby frames that are neither here nor on their way. */
  #missing() {
    const { controls } = this;
    if (!controls || !this.status.ahead) return [];
    let { axis } = this.#heading;
    if (controls.paging[axis] !== 1) axis = controls.axes.findIndex((one) => one.role === "slider" && one.size > 1);
    if (axis < 0) return [];
    const { size } = controls.axes[axis];
    const steps = [...Array.from({ length: FRAMES_AHEAD }, (_, n) => n + 1), -1];
    return steps
      .map((step) => this.index.with(axis, (this.index[axis] + step * this.#heading.step + 4 * size) % size))
      .filter((index) => {
        const key = keyOf(index, controls.paging);
        return key !== this.#key && !this.#frames.has(key) && !this.#ordered.has(key);
      });
  }

  #clearNotices() {
    this.status = { ...this.status, note: "", error: "" };
  }

  #losePatienceSoon() {
    this.#timers.patience ||= setTimeout(() => {
      this.overdue = true;
      this.#changed();
    }, PATIENCE_MS);
  }

  #askSoon() {
    const running = this.status.seeking || this.status.looking || this.status.jobs.some((job) => job.status === "running");
    clearTimeout(this.#timers.news);
    if (!running && !this.#missing().length) return;
    this.#timers.news = setTimeout(() => {
      this.#wantsNews = true;
      this.#send();
    }, running ? 250 : 60);
  }

  #probeAgainSoon() {
    clearTimeout(this.#timers.probe);
    this.#timers.probe = setTimeout(() => {
      if (this.#pointing) this.#probe = this.#place;
      this.#send();
    }, LOOKUP_MS);
  }

  #send() {
    if (this.#pending) return;
    const id = `${this.#name}:${++this.#sent}`;
    const [kinds, gestures] = [[...this.#gestures.keys()], [...this.#gestures.values()]];
    let request;
    if (gestures.length || this.#wantsNews) {
      // During a drag, frames fetched ahead would only delay the next one.
      const ahead = this.#heading.stepping || !gestures.length ? this.#missing() : [];
      for (const index of ahead) this.#ordered.add(keyOf(index, this.controls?.paging ?? []));
      const kept = this.#frames.get(this.#key)?.final ? this.#key : null;
      request = { kind: "view", gestures, epoch: this.#epoch, kept, ahead };
      this.#gestures.clear();
      this.#wantsNews = this.#heading.stepping = false;
    } else if (this.#probe) {
      request = { kind: "probe", ...this.#probe };
      this.#probe = null;
    } else if (this.#wantsLevels && this.frame && this.isCurrent && this.#levels?.frame !== this.frame) {
      request = { kind: "levels" };
      this.#levels = { frame: this.frame };
    } else return;
    this.#pending = { id, kinds };
    try {
      this.#model.send({ id, ...request });
    } catch {
      // There is no kernel. The request stays unanswered, which the person is told.
    }
  }

  /** @type {(content: any, buffers: ArrayBufferView[]) => void} */
  #receive = (content, buffers) => {
    if (content.kind === "still") return;
    const message = restored(content, buffers);
    const isReply = message.id === this.#pending?.id && this.#pending !== null;
    if (isReply) this.#pending = null;
    if (message.kind === "probe") {
      if (isReply && this.#pointing && !this.#probe) this.hovered = message.readout;
      if (isReply && message.looking) this.#probeAgainSoon();
    } else if (message.kind === "levels") {
      if (isReply && this.#levels) this.#levels.levels = message.levels;
    } else {
      this.#take(message, isReply);
    }
    this.#send();
    if (message.kind !== "ahead") this.#askSoon();
    this.#changed();
  };

  /**
   * @param {any} message
   * @param {boolean} isReply
   */
  #take(message, isReply) {
    if (message.epoch !== this.#epoch) {
      this.#wantsNews ||= !message.controls;
      if (!message.controls) return;
      [this.#epoch, this.controls] = [message.epoch, message.controls];
      this.hovered = "";
      this.#frames.clear();
      this.#ordered.clear();
    }
    if (message.frame) {
      if (message.kind === "ahead") overlaysOf(message.frame);
      this.#ordered.delete(message.key);
      this.#frames.delete(message.key);
      this.#frames.set(message.key, { frame: message.frame, final: message.final });
      const [oldest] = [...this.#frames.keys()].filter((key) => key !== this.#key);
      if (this.#frames.size > (message.frame.volume ? VOLUME_FRAMES : KEPT_FRAMES)) this.#frames.delete(oldest);
    }
    if (message.kind === "view") {
      // What went wrong, or what a search found, stays in sight until the next gesture.
      const { note, error } = isReply ? this.status : { note: "", error: "" };
      this.status = { note, error, ...message };
      const { isWaiting } = this;
      // Notices would be about a state that the person has already left.
      if (isWaiting) this.#clearNotices();
      this.isFollowing = isWaiting && !message.id && this.overdue;
      if (!isWaiting || this.isFollowing || !this.index.length) this.index = message.index;
      if (!isWaiting || this.isFollowing) this.panned = {};
      if ((!isWaiting || !this.frame) && !this.isTurning) this.turn = message.turn;
      if ((!isWaiting && message.frame) || this.isFollowing || message.error) this.draft = null;
      if (!isWaiting || isReply) {
        clearTimeout(this.#timers.patience);
        [this.#timers.patience, this.overdue] = [0, false];
        if (this.#gestures.size) this.#losePatienceSoon();
      }
      if (!this.#frames.has(this.#key)) this.frame = message.frame ?? this.frame;
      // The frame was not sent, since this view or another of the same widget had it.
      this.#wantsNews ||= !this.isCurrent && message.kept;
    }
    this.frame = this.#frames.get(this.#key)?.frame ?? this.frame;
  }
}
