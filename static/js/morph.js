// Makes an element look like another while keeping its nodes, so that a selection, focus and open folds survive.
export function morph(old, wanted) {
  if (old.nodeName !== wanted.nodeName) {
    old.replaceWith(wanted);
  } else if (old.nodeType === Node.TEXT_NODE) {
    morphText(old, wanted.data);
  } else if (!old.isEqualNode(wanted)) {
    morphAttributes(old, wanted);
    morphChildren(old, wanted);
  }
}

function morphText(node, text) {
  if (node.data === text) return;
  let common = 0;
  while (common < node.length && node.data[common] === text[common]) common++;
  node.replaceData(common, node.length, text.slice(common));
}

function morphAttributes(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (name !== 'open' && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function morphChildren(old, wanted) {
  const oldChildren = [...old.childNodes];
  const wantedChildren = [...wanted.childNodes];
  for (const [index, child] of wantedChildren.entries()) {
    if (oldChildren[index]) morph(oldChildren[index], child);
    else old.append(child);
  }
  for (const extra of oldChildren.slice(wantedChildren.length)) extra.remove();
}
