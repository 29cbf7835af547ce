import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { startCluster } from '../../../src/server/index.ts';
import { scratchFolder } from '../../support/scratch-folder.ts';
import { debianProgram } from '../peers/debian.ts';
import { run } from '../peers/program.ts';
import { pathOf, textOf, yamlOf } from './project-files.ts';

const promtool = async (args, input?) =>
  run(await debianProgram('prometheus=2.42.*', 'usr/bin/promtool', args), input);

const slowAndFast = (name, bound) => ({
  [`${name}_bucket{le="${bound}"}`]: ['0+60x30', '0x30'],
  [`${name}_bucket{le="10"}`]: ['0+60x30', '0+60x30'],
  [`${name}_bucket{le="+Inf"}`]: ['0+60x30', '0+60x30'],
});

/** For each alert: half an hour of its series, a sample a minute, when all is well and when it is not. */
const histories = {
  KeelsonNodeDown: { 'up{job="keelson"}': ['1x30', '0x30'] },
  KeelsonNoController: { keelson_has_controller: ['1x30', '0x30'] },
  KeelsonPartitionsOffline: { keelson_offline_partitions: ['0x30', '1x30'] },
  KeelsonWritesRefused: { keelson_under_min_isr_partitions: ['0x30', '1x30'] },
  KeelsonUnderReplicated: { keelson_under_replicated_partitions: ['0x25 1x5', '1x30'] },
  KeelsonDamageUnrepaired: { keelson_damaged_replicas: ['0x30', '1x30'] },
  KeelsonDiskFilling: {
    keelson_disk_free_bytes: ['20x30', '10x30'],
    keelson_disk_size_bytes: ['100x30', '100x30'],
  },
  KeelsonSlowSyncs: slowAndFast('keelson_sync_seconds', 0.1),
  KeelsonEventLoopBusy: slowAndFast('keelson_event_loop_delay_seconds', 0.25),
  KeelsonFrequentElections: { keelson_elections_total: ['1x25 2x5', '0+1x30'] },
  KeelsonTransactionOpen: { keelson_oldest_transaction_seconds: ['5x30', '0+60x30'] },
  KeelsonGroupFallingBehind: {
    'keelson_group_lag_offsets{group="g"}': ['90000-1000x30', '90000+1000x30'],
  },
};

const [{ groups }] = yamlOf('deploy/alerts.yml');
const { rules } = groups[0];

test('each alert fires on its trouble, and not before (quick)', async (t) => {
  const tests = rules.flatMap(({ alert }) =>
    [0, 1].map((isTroubled) => ({
      interval: '1m',
      input_series: Object.entries(histories[alert]).map(([series, values]) => ({
        series,
        values: values[isTroubled],
      })),
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}",alertstate="firing"})`,
          eval_time: '30m',
          exp_samples: isTroubled ? [{ labels: '{}', value: 1 }] : [],
        },
      ],
    })),
  );
  const file = join(scratchFolder(t), 'tests.yml');
  writeFileSync(file, JSON.stringify({ rule_files: [pathOf('deploy/alerts.yml')], tests }));
  t.regex(await promtool(['test', 'rules', file]), /SUCCESS/);
});

test('Prometheus takes a node’s metrics, which have all that the alerts use (quick)', async (t) => {
  const cluster = await startCluster({ topics: ['events'] });
  t.teardown(() => cluster.stop());
  const metrics = await (await fetch(`http://${cluster.node(1).http}/metrics`)).text();
  await promtool(['check', 'metrics'], metrics);
  for (const { alert, expr } of rules) {
    t.true(textOf('docs/operations.md').includes(`| \`${alert}\` |`), alert);
    for (const [name] of expr.matchAll(/keelson_\w+/g)) t.true(metrics.includes(name), name);
  }
});
