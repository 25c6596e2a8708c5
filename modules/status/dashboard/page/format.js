/* Formats figures as text. NaN means unknown, and shows as a dash. */

const UNKNOWN = '–';
const WHOLE = new Intl.NumberFormat('en', {maximumFractionDigits: 0});
const TWO_FIGURES = new Intl.NumberFormat('en', {maximumSignificantDigits: 2});
const TIME = new Intl.DateTimeFormat('en-GB', {hour: '2-digit', minute: '2-digit',
    second: '2-digit'});
const DAY = new Intl.DateTimeFormat('en-GB', {day: 'numeric', month: 'short'});

/**
 * A whole number from 10 up, and two significant digits below 10.
 * @param {number} value
 * @returns {string}
 */
export function number(value) {
    if (!Number.isFinite(value)) {
        return UNKNOWN;
    }
    return (value < 10 ? TWO_FIGURES : WHOLE).format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 * @returns {string}
 */
export function plural(value, noun) {
    return `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/**
 * @param {number} part
 * @param {number} limit
 * @returns {string}
 */
export function outOf(part, limit) {
    return Number.isFinite(limit) ? `${number(part)} of ${number(limit)}` : number(part);
}

/**
 * @param {number} value
 * @returns {string}
 */
export function percent(value) {
    return Number.isFinite(value) ? `${number(Math.round(value * 10) / 10)}%` : UNKNOWN;
}

/**
 * @param {number} bytes
 * @returns {string}
 */
export function size(bytes) {
    return Number.isFinite(bytes) ? `${number(bytes / 2 ** 20)} MiB` : UNKNOWN;
}

/**
 * A wait or a run time.
 * @param {number} us
 * @returns {string}
 */
export function latency(us) {
    if (!Number.isFinite(us)) {
        return UNKNOWN;
    }
    if (us < 1000) {
        return `${number(us)} µs`;
    }
    return us < 999500 ? `${number(us / 1e3)} ms` : `${number(us / 1e6)} s`;
}

/**
 * How long something has lasted, in its two largest units.
 * @param {number} ms
 * @returns {string}
 */
export function age(ms) {
    const seconds = Math.max(0, Math.floor(ms / 1000));
    const [minutes, hours, days] = [60, 3600, 86400].map(unit => Math.floor(seconds / unit));
    if (hours > 0) {
        return days > 0 ? `${days} d ${hours % 24} h` : `${hours} h ${minutes % 60} min`;
    }
    return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

/**
 * The time of day, in the browser's zone.
 * @param {number} timeMs
 * @returns {string}
 */
export function clock(timeMs) {
    return TIME.format(timeMs);
}

/**
 * The time of day, with the date in front unless it is today.
 * @param {number} timeMs
 * @returns {string}
 */
export function moment(timeMs) {
    const isToday = new Date(timeMs).toDateString() === new Date().toDateString();
    return isToday ? clock(timeMs) : `${DAY.format(timeMs)} ${clock(timeMs)}`;
}
