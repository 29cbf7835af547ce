import { render } from 'preact';
import '../ui/look.css';
import './console.css';
import './shell/shell.css';
import { Shell } from './shell/shell.tsx';

render(<Shell />, document.body.appendChild(document.createElement('div')));
