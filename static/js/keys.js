// The page of API keys: copying a new one.
import './listing.js';
import { $, actions, copy } from './page.js';

actions['copy-key'] = () => copy($('#secret').value);
$('#secret')?.select();
