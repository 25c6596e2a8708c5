/* Asks for the report once a second, one request at a time, and says why when none comes. */

const PERIOD_MS = 1000;
const LEAST_PAUSE_MS = 250;
const TIMEOUT_MS = 4000;

/**
 * @typedef {Record<string, any>} Report As docs/reference/report.md describes it.
 * @typedef {{report: Report} | {failure: string}} Outcome
 */

/**
 * @param {Response} response
 * @param {string} body
 * @returns {Outcome}
 */
function interpret(response, body) {
    if (!response.ok) {
        const isPlain = /^text\/plain/.test(response.headers.get('Content-Type') || '');
        const cause = (isPlain ? body.trim().slice(0, 200) : response.statusText)
            .replace(new RegExp(`^${response.status} `), '');
        const verb = response.status < 500 ? 'refuses' : 'gives no report';
        return {failure: `The server ${verb} (${response.status}${cause && ': '}${cause}).`};
    }
    try {
        const report = JSON.parse(body);
        if (Number.isFinite(report.time_ms)) {
            return {report};
        }
    } catch {
        // Such as a proxy's login page.
    }
    return {failure: 'The answer is not a status report.'};
}

/**
 * @param {string} url
 * @returns {Promise<Outcome>}
 */
async function ask(url) {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), TIMEOUT_MS);
    try {
        const response = await fetch(url, {cache: 'no-store', signal: controller.signal});
        return interpret(response, await response.text());
    } catch {
        return {failure: controller.signal.aborted
            ? `The server has not answered within ${TIMEOUT_MS / 1000} s.`
            : 'The server is unreachable.'};
    } finally {
        clearTimeout(timer);
    }
}

/**
 * Polls for ever, even if `receive` throws.
 * @param {string} address
 * @param {(outcome: Outcome) => void} receive
 */
export async function poll(address, receive) {
    // A link inherits the credentials in the page's URL, and fetch refuses such a URL.
    const url = Object.assign(new URL(address), {username: '', password: ''}).href;
    const beganMs = performance.now();
    const outcome = await ask(url);
    const leftMs = PERIOD_MS - (performance.now() - beganMs);
    setTimeout(poll, Math.max(leftMs, LEAST_PAUSE_MS), url, receive);
    receive(outcome);
}
