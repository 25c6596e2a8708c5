/* Computes an interval's figures. The server's counters only grow, so these are the differences
 * between two reports of one generation. Without an earlier report they are NaN.
 *
 * Names come from the config, and may even be "__proto__", so they are looked up in Maps.
 */
import {withDraining, withSameDraining} from './generations.js';

/**
 * @typedef {import('./poll.js').Report} Report
 *
 * @typedef {object} Flow What an executor and a route have in common. Rates are per second.
 * @property {number} active
 * @property {number} waiting Queued and offering.
 * @property {number} submitted
 * @property {number} completed
 * @property {number} refused Rejected and expired.
 * @property {number} timedOut
 * @property {number[]} waitUs The 50th, 90th and 99th percentile.
 * @property {number[]} runUs
 *
 * @typedef {object} Details
 * @property {string} name
 * @property {Report} now The sums of all generations.
 * @property {Report} own The serving generation's part.
 * @property {number} maxThreads
 * @property {number} maxQueue
 * @property {number} alarmShare LivenessAlarm, as a share of the threads; 0 if it is off.
 *
 * @typedef {Flow & Details} Executor
 * @typedef {Flow & {name: string, executor: string, errors: number, allErrors: number}} Route
 */

const PERCENTILES = [50, 90, 99];

/**
 * @param {Report | undefined} object
 * @returns {Map<string, Report>}
 */
export function named(object) {
    return new Map(Object.entries(object || {}));
}

/**
 * @param {number[]} values
 * @returns {number}
 */
export function sum(values) {
    return values.reduce((total, value) => total + value, 0);
}

/**
 * Whether the counters of the second report carry on from those of the first. In a container each
 * start has the same pids, so the two must also agree on when the generation began.
 * @param {Report} before
 * @param {Report} now
 * @returns {boolean}
 */
export function continues(before, now) {
    const servedMs = now.serving_ms - before.serving_ms;
    return ['host', 'generation', 'pid'].every(key => before[key] === now[key]) &&
        servedMs > 0 && Math.abs(now.time_ms - before.time_ms - servedMs) < 2000;
}

/**
 * Percentiles of the values added to a histogram. Like the server's, they are never too low.
 * @param {Report | undefined} before
 * @param {Report | undefined} now
 * @returns {number[]}
 */
function percentiles(before, now) {
    const count = now ? now.count - (before ? before.count : 0) : 0;
    if (!now || count <= 0) {
        return PERCENTILES.map(() => NaN);
    }
    const earlier = new Map(before ? before.buckets : []);
    return PERCENTILES.map(percentile => {
        let rank = Math.ceil(count * percentile / 100);
        for (const [boundUs, inBucket] of now.buckets) {
            rank -= inBucket - (earlier.get(boundUs) || 0);
            if (rank <= 0) {
                return Math.min(boundUs, now.max_us);
            }
        }
        return now.max_us;
    });
}

/**
 * @param {Map<string, Report>} settings
 * @param {string} name
 * @returns {number} NaN for a module's pool that has no such setting, and for an executor that
 *     only a draining generation has.
 */
function limit(settings, name) {
    return (settings.get(name) || {value: NaN}).value;
}

/**
 * @param {Report} counts Of an executor or a route.
 * @returns {number}
 */
export function waitingIn({queued = 0, offering = 0}) {
    return queued + offering;
}

export class Interval {
    /**
     * @param {Report | undefined} before
     * @param {Report} now
     */
    constructor(before, now) {
        this.before = before ? withSameDraining(before, now) : {};
        this.now = withDraining(now);
        this.seconds = before ? (now.serving_ms - before.serving_ms) / 1000 : NaN;
    }

    /**
     * @param {Report | undefined} before
     * @param {Report | undefined} now
     * @param {...string} counters
     * @returns {number} How fast they grew together.
     */
    rate(before = {}, now = {}, ...counters) {
        return sum(counters.map(name => (now[name] || 0) - (before[name] || 0))) / this.seconds;
    }

    /**
     * @param {Report | undefined} before
     * @param {Report} now
     * @returns {Flow}
     */
    flow(before = {}, now = {}) {
        const timed = Number.isNaN(this.seconds) ? {} : now;
        return {
            active: now.active || 0,
            waiting: waitingIn(now),
            submitted: this.rate(before, now, 'submitted'),
            completed: this.rate(before, now, 'completed'),
            refused: this.rate(before, now, 'rejected', 'expired'),
            timedOut: this.rate(before, now, 'timed_out'),
            waitUs: percentiles(before.queue_wait, timed.queue_wait),
            runUs: percentiles(before.run_time, timed.run_time),
        };
    }

    /** @returns {Executor[]} */
    executors() {
        const earlier = named(this.before.executors);
        const serving = named(this.now.own.executors);
        return [...named(this.now.executors)].map(([name, now]) => {
            const settings = named(now.settings);
            return {
                ...this.flow(earlier.get(name), now),
                name,
                now,
                own: serving.get(name) || {},
                maxThreads: limit(settings, 'MaxThreads'),
                maxQueue: limit(settings, 'MaxQueueSize'),
                alarmShare: limit(settings, 'LivenessAlarm') / 100,
            };
        });
    }

    /** @returns {Route[]} Includes routes with responses but no executor, like "(no route)". */
    routes() {
        const earlier = named(this.before.executors);
        const [answered, answers] = [this.before, this.now].map(report => named(report.responses));
        const lanes = [...named(this.now.executors)].flatMap(([executor, {routes}]) => {
            const before = named((earlier.get(executor) || {}).routes);
            return [...named(routes)].map(([name, now]) =>
                ({...this.flow(before.get(name), now), name, executor}));
        });
        const inLanes = new Set(lanes.map(lane => lane.name));
        const others = [...answers].filter(([name]) => !inLanes.has(name)).map(([name, now]) => {
            const completed = this.rate(answered.get(name), now, '2xx', '3xx', '4xx', '5xx');
            return {...this.flow(), submitted: completed, completed, name, executor: ''};
        });
        // Responses are counted by route, and two executors can share one. Each has only its own
        // 503s and 504s, so that one's overload is not taken for errors in the other.
        const turnedAway = new Map();
        lanes.forEach(({name, refused, timedOut}) =>
            turnedAway.set(name, refused + timedOut + (turnedAway.get(name) || 0)));
        return [...lanes, ...others].map(route => {
            const all = this.rate(answered.get(route.name), answers.get(route.name), '5xx');
            const elsewhere = (turnedAway.get(route.name) || 0) - route.refused - route.timedOut;
            return {...route, errors: Math.max(all - elsewhere, 0),
                allErrors: (answers.get(route.name) || {})['5xx'] || 0};
        });
    }

    /**
     * @param {...string} classes
     * @returns {number} The whole server's responses of those classes, per second.
     */
    responses(...classes) {
        const [before, now] = [this.before, this.now].map(report =>
            sum([...named(report.responses).values()].flatMap(counts =>
                classes.map(name => counts[name] || 0))));
        return (now - before) / this.seconds;
    }

    /** @returns {number} Of the generations and the front, in percent of one CPU. */
    cpu() {
        const [before, now] = [this.before.front || {}, this.now.front || {}];
        const counts = before.pid === now.pid && now.pid !== this.now.pid; // not under -X
        const front = counts ? this.rate(before.process, now.process, 'cpu_us') : 0;
        return (this.rate(this.before.process, this.now.process, 'cpu_us') + front) / 1e4;
    }
}
