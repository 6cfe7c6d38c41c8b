import {patch} from './dom.js';
import {focusDetail, focusList, onKey} from './keys.js';
import {stayCurrent} from './live.js';
import {applyTheme, pageTitle, wholePage} from './shell.js';
import {changes, redraw, route, saved, state} from './state.js';

// TICK_MS is how often ages are brought up to date.
const TICK_MS = 5_000;

function draw() {
  const focused = document.activeElement;
  patch(document.getElementById('app'), wholePage());
  document.title = pageTitle();
  if (document.activeElement === document.body) {
    // An element loses the focus when it is moved, as a row is when the ranking changes.
    if (state.locked) document.getElementById('token').focus();
    else if (focused !== document.body && focused.isConnected) focused.focus({preventScroll: true});
  }
  changes.dispatchEvent(new Event('drawn'));
}

function onNavigate() {
  redraw();
  // On a narrow screen, the list and the finding have changed places.
  if (!route().id) {
    if (!document.getElementById('detail')?.offsetParent) focusList();
  } else if (!document.querySelector('.list-pane')?.offsetParent) {
    scrollTo(0, 0);
    focusDetail();
  }
}

applyTheme();
changes.addEventListener('change', draw);
addEventListener('hashchange', onNavigate);
addEventListener('keydown', onKey);
draw();
if (!saved) {
  setInterval(redraw, TICK_MS);
  stayCurrent();
}
