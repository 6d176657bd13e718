// Makes an element look like another while keeping its nodes, so that a selection, focus and open folds survive.
export function morph(old, wanted) {
  if (old.nodeName !== wanted.nodeName) return old.replaceWith(wanted);
  if (old.nodeType === Node.TEXT_NODE) {
    let same = 0;
    while (same < old.length && old.data[same] === wanted.data[same]) same++;
    if (old.data !== wanted.data) old.replaceData(same, old.length, wanted.data.slice(same));
    return;
  }
  if (old.isEqualNode(wanted)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== 'open' && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const have = [...old.childNodes], want = [...wanted.childNodes];
  want.forEach((node, n) => (have[n] ? morph(have[n], node) : old.append(node)));
  for (const extra of have.slice(want.length)) extra.remove();
}
