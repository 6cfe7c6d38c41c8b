import {go, route} from './state.js';

const isShown = (element) => Boolean(element?.offsetParent);

export function focusList() {
  document.querySelector('.row[tabindex="0"]')?.focus();
}

export function focusDetail() {
  document.getElementById('detail')?.focus({preventScroll: true});
}

function stepRow(by) {
  const rows = [...document.querySelectorAll('.row')];
  // A narrow screen shows the list or the finding. There, moving in the list does not open one.
  const listOnly = !isShown(document.getElementById('detail'));
  const from = rows.findIndex((row) => (listOnly ? row === document.activeElement : row.hasAttribute('aria-current')));
  const row = rows[Math.max(0, Math.min(rows.length - 1, from + by))];
  if (!row) return;
  if (!listOnly) go({id: row.dataset.id});
  if (isShown(row)) row.focus();
  else focusDetail();
}

function toList() {
  if (route().id && !isShown(document.querySelector('.list-pane'))) go({id: ''});
  focusList();
}

function actionFor({key, target}) {
  if (target.id === 'search') return {Enter: focusList, ArrowDown: focusList, Escape: !target.value && focusList}[key];
  if (target.matches('input, textarea, select')) return undefined;
  const inList = target.matches('.row');
  if (key === 'j' || (inList && key === 'ArrowDown')) return () => stepRow(1);
  if (key === 'k' || (inList && key === 'ArrowUp')) return () => stepRow(-1);
  if (key === 'Escape') return toList;
  if (key === '/') {
    return () => {
      toList();
      document.getElementById('search')?.focus();
    };
  }
  if (key === 'Enter' && (inList || target === document.body)) {
    return () => {
      if (inList) location.hash = target.hash;
      go({});
      focusDetail();
    };
  }
  return undefined;
}

export function onKey(event) {
  const action = !event.ctrlKey && !event.metaKey && !event.altKey && actionFor(event);
  if (action) {
    event.preventDefault();
    action();
  }
}
