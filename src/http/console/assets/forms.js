// The viewer's time zone, the ticks of a list, and uploads.

const ZONE_COOKIE = 'workqueue_zone';

function tellZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isTold = () => document.cookie.split('; ').includes(`${ZONE_COOKIE}=${zone}`);
  if (isTold()) return;
  document.cookie = `${ZONE_COOKIE}=${zone}; path=/; max-age=31536000; samesite=lax`;
  const shown = document.documentElement.dataset.zone;
  // Unlike a reload, this never sends a form again.
  if (shown && shown !== zone && isTold()) location.replace(location.pathname + location.search);
}

/** @param {HTMLFormElement} form */
function countTicks(form) {
  const scope = /** @type {HTMLSelectElement} */ (form.elements.namedItem('scope'));
  /** @returns {HTMLInputElement[]} */
  const ticks = () => [...document.querySelectorAll('input')].filter(({ name }) => name === 'id');
  const show = () => {
    const count = ticks().filter((tick) => tick.checked).length;
    scope.options[0].text = `${count} ticked`;
    for (const button of form.querySelectorAll('button')) {
      button.disabled = scope.value === 'ticked' && count === 0;
    }
    const all = document.getElementById('tick-all');
    if (all instanceof HTMLInputElement) {
      all.checked = count > 0 && count === ticks().length;
      all.indeterminate = count > 0 && !all.checked;
    }
  };
  document.addEventListener('change', ({ target }) => {
    if (target instanceof HTMLInputElement && target.type === 'checkbox') {
      if (target.id === 'tick-all') ticks().forEach((tick) => (tick.checked = target.checked));
      scope.value = 'ticked';
    }
    show();
  });
  // Going back restores the ticks.
  addEventListener('pageshow', show);
  show();
}

/**
 * Sends the form without leaving the page, since a new page would have lost the chosen file.
 * @param {HTMLFormElement} form
 */
function uploadInPlace(form) {
  const [chooser, progress, outcome] = ['#file', '#progress', '#outcome'].map(
    (selector) => /** @type {HTMLInputElement} */ (form.querySelector(selector)),
  );
  /** @type {AbortController | undefined} */
  let sending;
  let isLoading = false;

  /** @param {string} text */
  const refuse = (text) => {
    progress.textContent = text;
    progress.className = 'alert';
  };

  /** @param {HTMLElement | null} button */
  async function send(button) {
    const file = chooser.files?.[0];
    if (isLoading) return;
    const body = new FormData(form, button);
    isLoading = body.has('load');
    sending?.abort();
    // What is loaded must be what was previewed.
    if (!isLoading) form.querySelector('#load')?.remove();
    if (!file) return;
    if (file.size > Number(chooser.dataset.maxBytes)) return refuse(chooser.dataset.tooLarge ?? '');

    const { signal } = (sending = new AbortController());
    progress.className = '';
    progress.textContent = `${isLoading ? 'Loading' : 'Checking'} ${file.name}…`;
    form.ariaBusy = 'true';
    try {
      const headers = { 'In-Place': '1' };
      const response = await fetch(form.action, { method: 'POST', body, headers, signal });
      const next = response.headers.get('Location');
      if (next) return location.assign(next);
      const page = new DOMParser().parseFromString(await response.text(), 'text/html');
      const fresh = page.getElementById('outcome');
      if (fresh) show(fresh);
      else if (response.status === 401) refuse('You are signed out. Reload this page to sign in.');
      else
        refuse(
          page.querySelector('.alert')?.textContent ?? `The server answered ${response.status}.`,
        );
    } catch {
      if (signal.aborted) return;
      refuse(
        'The file could not be sent. If it has been saved since, choose it again. ' +
          'No row is loaded twice.',
      );
    }
    isLoading = false;
    form.ariaBusy = null;
  }

  /** @param {HTMLElement} fresh */
  function show(fresh) {
    const focused = document.activeElement?.id;
    fresh.querySelector('details')?.toggleAttribute('open', outcome.querySelector('details')?.open);
    outcome.replaceChildren(...fresh.childNodes);
    progress.textContent = outcome.querySelector('#load')
      ? 'The file can be loaded. Check the preview below.'
      : '';
    const field = focused ? document.getElementById(focused) : null;
    field?.closest('details')?.toggleAttribute('open', true);
    field?.focus();
  }

  // Otherwise a file that has been corrected and is chosen again would count as no change.
  chooser.addEventListener('click', () => {
    chooser.value = '';
    form.querySelector('#load')?.remove();
  });
  form.addEventListener('change', ({ target }) => {
    // A text is sent with Enter or the button, or the answer would replace the next field mid-word.
    if (target instanceof HTMLInputElement && target.type === 'text') return;
    send(null);
  });
  form.addEventListener('input', () => {
    if (isLoading) return;
    sending?.abort();
    form.querySelector('#load')?.remove();
    progress.textContent = progress.className = '';
    form.ariaBusy = null;
  });
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    send(event.submitter);
  });
}

tellZone();
for (const form of document.forms) {
  if (form.matches('#act')) countTicks(form);
  if (form.matches('#upload')) uploadInPlace(form);
  // Empty fields would only clutter the URL.
  if (form.matches('.search')) {
    form.addEventListener('formdata', ({ formData }) => {
      for (const name of new Set(formData.keys())) {
        if (formData.getAll(name).every((value) => value === '')) formData.delete(name);
      }
    });
  }
}
