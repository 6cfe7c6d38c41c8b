import {announce, h} from './dom.js';
import {redraw, state} from './state.js';
import {number} from './words.js';

// The clipboard API is missing on plain HTTP beyond loopback, where the older command still works.
async function toClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const fill = (event) => {
      event.clipboardData.setData('text/plain', text);
      event.preventDefault();
    };
    document.addEventListener('copy', fill);
    const done = document.execCommand('copy');
    document.removeEventListener('copy', fill);
    return done;
  }
}

export function copyButton(text, what, label = 'Copy') {
  const onclick = async () => {
    const copied = {text, says: (await toClipboard(text)) ? 'Copied' : 'Cannot copy'};
    state.copied = copied;
    announce(copied.says);
    redraw();
    setTimeout(() => {
      if (state.copied === copied) state.copied = undefined;
      redraw();
    }, 2000);
  };
  return h('button.copy', {type: 'button', 'aria-label': `Copy ${what}`, onclick}, state.copied?.text === text ? state.copied.says : label);
}

// Commands are wrapped and never cut off, so that all of what is copied has been seen.
export function codeBlock(lines, what) {
  return h('.code', h('pre', lines.map((line) => h('code', line))), copyButton(lines.join('\n'), what));
}

// limited gives the first items of a long list, and a button for more. `name` tells the list from all others.
export function limited(name, items, first, step = 100) {
  const limit = state.limits.get(name) ?? first;
  const left = items.length - limit;
  const onclick = () => {
    state.limits.set(name, limit + step);
    redraw();
  };
  return [items.slice(0, limit), left > 0 && h('button.more', {type: 'button', onclick}, `${number(left)} more…`)];
}

export function nameList(name, names, first) {
  const [shown, more] = limited(name, names, first);
  return h('.names', shown.map((text) => h('span', text)), more);
}
