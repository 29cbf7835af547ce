import { defineConfig } from 'vite';
import shared from '../vite.config.ts';

/** One script and one style sheet, which the lab puts into its page. */
export default defineConfig({
  logLevel: 'warn',
  build: {
    outDir: '../../dist/lab',
    emptyOutDir: true,
    target: shared.build?.target,
    license: shared.build?.license,
    cssCodeSplit: false,
    modulePreload: false,
    rolldownOptions: {
      input: `${import.meta.dirname}/main.tsx`,
      output: { entryFileNames: 'lab.js', assetFileNames: 'lab[extname]' },
    },
  },
});
