import { render } from 'preact';
import '../ui/look.css';
import { Brand } from '../ui/icon.tsx';

render(<Brand product="Console" />, document.body);
