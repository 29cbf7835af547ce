/** A log's epochs in Kafka's layout. Recovery needs it only when the checkpoint or the journal is lost. */
import type { EpochStart } from '../model/log.ts';
import type { LogFiles } from './log-files.ts';

const NAME = 'leader-epoch-checkpoint';

const encode = (epochs: readonly EpochStart[]) =>
  `0\n${epochs.length}\n${epochs.map(({ epoch, startOffset }) => `${epoch} ${startOffset}\n`).join('')}`;

export async function writeEpochs(files: LogFiles, epochs: readonly EpochStart[]): Promise<void> {
  await files.create(NAME);
  await files.write(NAME, 0, [Buffer.from(encode(epochs))]);
}

const readText = async (files: LogFiles) =>
  String(await files.read(NAME, 0, (await files.size(NAME)) ?? 0));

/** Says whether damage or a crash had spoilt the file, which otherwise only a new epoch writes. */
export async function mendEpochs(files: LogFiles, epochs: readonly EpochStart[]): Promise<boolean> {
  if ((await readText(files)) === encode(epochs)) return false;
  await writeEpochs(files, epochs);
  await files.sync();
  return true;
}

/** Empty unless it is well formed. It has no checksum: the batches have to bear it out. */
export async function readEpochs(files: LogFiles): Promise<EpochStart[]> {
  const text = await readText(files);
  const epochs = Array.from(text.matchAll(/^(\d+) (\d+)$/gm), ([, epoch, startOffset]) => ({
    epoch: Number(epoch),
    startOffset: Number(startOffset),
  }));
  return encode(epochs) === text ? epochs : [];
}
