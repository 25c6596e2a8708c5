/* What the page remembers: a quarter of an hour of points for the charts, and the last few reports
 * for the tables. Nothing else grows while it is open.
 */
import {Interval, continues} from './figures.js';

const KEPT_MS = 15 * 60 * 1000;
const RECENT_MS = 5500;

/**
 * @typedef {import('./poll.js').Report} Report
 * @typedef {Record<string, number>} Point An executor's figures at one time.
 * @typedef {{timeMs: number, points: Map<string, Point>}} Sample
 */

/**
 * @param {Interval} interval
 * @returns {Map<string, Point>}
 */
function pointsOf(interval) {
    const cpu = interval.cpu();
    return new Map(interval.executors().map(executor => {
        const {active, maxThreads, maxQueue, completed, refused, timedOut} = executor;
        const {threads, queued, offering} = executor.now;
        const [wait50, wait90, wait99] = executor.waitUs;
        const [run50, run90, run99] = executor.runUs;
        return [executor.name, {active, threads, maxThreads, queued, offering, maxQueue, completed,
            refused, timedOut, wait50, wait90, wait99, run50, run90, run99, cpu}];
    }));
}

export class History {
    constructor() {
        /** @type {Sample[]} Oldest first. One without points is a gap. */
        this.samples = [];
        /** @type {Report[]} Oldest first, and all of one generation. */
        this.reports = [];
        /** @type {Map<number, Report>} By time. They are kept here too, since a stop loses them. */
        this.deploys = new Map();
        this.host = '';
    }

    /**
     * @param {Report} report
     * @returns {Interval} The last few seconds, which are steadier to read than the last one.
     */
    add(report) {
        const timeMs = report.time_ms;
        const last = this.reports[this.reports.length - 1];
        const before = last && continues(last, report) ? last : undefined;
        this.reports = before ? this.reports.filter(kept =>
            kept === before || report.serving_ms - kept.serving_ms < RECENT_MS) : [];
        const recent = new Interval(this.reports[0], report);
        this.reports.push(report);

        // The clock may have been set back, or a balancer may have chosen another machine.
        const isKept = (/** @type {number} */ keptMs) =>
            report.host === this.host && keptMs < timeMs && keptMs >= timeMs - KEPT_MS;
        this.samples = this.samples.filter(sample => isKept(sample.timeMs));
        this.samples.push({timeMs, points: pointsOf(new Interval(before, report))});
        this.deploys = new Map([...this.deploys].filter(([keptMs]) => isKept(keptMs)));
        for (const deploy of report.deploys || []) {
            this.deploys.set(deploy.time_ms, deploy);
        }
        this.host = report.host;
        return recent;
    }

    /** Records that no report came. No line is drawn across that time. */
    addGap() {
        const last = this.samples[this.samples.length - 1];
        if (last && last.points.size > 0) {
            this.samples.push({timeMs: last.timeMs + 1, points: new Map()});
        }
        this.reports = [];
    }
}
