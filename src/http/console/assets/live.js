// Keeps a page up to date: fetches it again, and changes what differs in its `data-live` parts.

const SHORTEST_PAUSE_MS = 3000;
/** A page rests this many times as long as it took, so it costs the server a hundredth at most. */
const REST_FACTOR = 100;
/** One with a large payload also rests for its size. */
const CHARS_A_MS = 100;
const LONGEST_PAUSE_MS = 300_000;
/** Rows hold still this long after the pointer moves over them, so that a click finds its row. */
const AIMING_MS = 4000;

const pulse = document.getElementById('pulse');
/** @type {Set<HTMLFormElement>} */
const editedForms = new Set();
/** @type {{ target: EventTarget | null, time: number }} */
let aim = { target: null, time: 0 };
/** @type {AbortController | undefined} */
let round;

/**
 * In place, so that focus, scrolling and open folds survive.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const areElements = old instanceof Element && fresh instanceof Element;
  if (!areElements || old.tagName !== fresh.tagName || old.id !== fresh.id) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((node, index) => (before[index] ? patch(before[index], node) : old.append(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

/** @param {Element} part */
function isBeingWritten(part) {
  const hasCaret = part.querySelector('input[type=text]:focus, textarea:focus') !== null;
  return hasCaret || [...editedForms].some((form) => part.contains(form));
}

/** @param {Element} part */
function isBeingCopied(part) {
  const selection = getSelection();
  return selection?.type === 'Range' && selection.containsNode(part, true);
}

/** @param {Element} part */
function isInUse(part) {
  return part.querySelector(':checked, :focus-visible') !== null;
}

/** @param {Element} part */
function mustKeepRows(part) {
  const isAimedAt =
    aim.target instanceof Node && part.contains(aim.target) && Date.now() - aim.time < AIMING_MS;
  return part.querySelector('[data-row]') !== null && (isAimedAt || isInUse(part));
}

/**
 * @param {Document} page
 * @returns {boolean} whether anything was held still
 */
function update(page) {
  let isHeld = false;
  for (const part of document.querySelectorAll('[data-live]')) {
    if (isBeingWritten(part) || isBeingCopied(part)) {
      isHeld = true;
      continue;
    }
    const keepsRows = mustKeepRows(part);
    isHeld ||= keepsRows && isInUse(part);
    for (const old of keepsRows ? part.querySelectorAll('[data-row]') : [part]) {
      const fresh = page.getElementById(old.id);
      if (fresh) patch(old, fresh);
    }
  }
  return isHeld;
}

/**
 * @param {string} text
 * @param {boolean} isLost
 */
function say(text, isLost = false) {
  if (!pulse || pulse.textContent === text) return;
  pulse.textContent = text;
  pulse.classList.toggle('lost', isLost);
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<number>} how long to wait before the next time
 */
async function refresh(signal) {
  const response = await fetch(location.href, {
    headers: { 'Live-Update': '1' },
    signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)]),
  });
  if (response.status === 401) {
    say('Signed out. Reload to sign in', true);
    return LONGEST_PAUSE_MS;
  } else if (response.status === 404) {
    say('This no longer exists', true);
    return LONGEST_PAUSE_MS;
  } else if (!response.ok) {
    throw new Error(response.statusText);
  }
  const html = await response.text();
  const isHeld = update(new DOMParser().parseFromString(html, 'text/html'));
  const cost = Number(
    /page;dur=([\d.]+)/.exec(response.headers.get('Server-Timing') ?? '')?.[1] ?? 0,
  );
  const rest = Math.max(cost * REST_FACTOR, html.length / CHARS_A_MS, SHORTEST_PAUSE_MS);
  const pause = Math.min(rest, LONGEST_PAUSE_MS);
  say(isHeld ? 'Live, except where you work' : pause > 30_000 ? 'Updating now and then' : 'Live');
  return pause;
}

/** @param {number} pause before the first time */
async function keepFresh(pause) {
  round?.abort();
  const { signal } = (round = new AbortController());
  while (!document.hidden) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (signal.aborted) return;
    pause = await refresh(signal).catch(() => {
      if (!signal.aborted) say('Out of date: the server does not answer', true);
      return 2 * SHORTEST_PAUSE_MS;
    });
  }
}

if (pulse) {
  document.addEventListener('input', ({ target }) => {
    const isField = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
    if (isField && target.form) editedForms.add(target.form);
  });
  document.addEventListener('pointermove', ({ target }) => (aim = { target, time: Date.now() }));
  document.addEventListener('visibilitychange', () => keepFresh(0));
  const isSearching = document.querySelector('[data-partial]') !== null;
  say(isSearching ? 'Still searching' : 'Live');
  keepFresh(isSearching ? 0 : SHORTEST_PAUSE_MS);
}
