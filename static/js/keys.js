// The page of API keys: copying a new one, and confirming a revocation.
import { $, $$, actions, askToConfirm, copy } from './page.js';
import './sidebar.js';

actions['copy-key'] = () => copy($('#secret').value);
$('#secret')?.select();

for (const form of $$('[data-confirm]')) {
  form.onsubmit = async event => {
    event.preventDefault();
    const yes = $('#confirm .destroy');
    const usualLabel = yes.textContent;
    yes.textContent = $('button', form).textContent;
    if (await askToConfirm(form.dataset.confirm)) form.submit();
    yes.textContent = usualLabel;
  };
}
