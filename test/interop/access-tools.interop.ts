/** Kafka's own tools manage users, ACLs and quotas, and its Java clients live by them. */
import test from 'ava';
import { secureNode } from '../support/secure-node.ts';
import { runKafkaTool } from './peers/kafka.ts';

test('kafka-configs and kafka-acls set up a producer and a consumer', async (t) => {
  const { node, ca, admin, client, save } = await secureNode(t);
  const trusted = save('trusted.pem', ca);
  const toolAs = (user, password) => {
    const properties = save(
      `${user}.properties`,
      [
        'security.protocol=SASL_SSL',
        'sasl.mechanism=SCRAM-SHA-512',
        `sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="${user}" password="${password}";`,
        'ssl.truststore.type=PEM',
        `ssl.truststore.location=${trusted}`,
      ].join('\n'),
    );
    const reach = ['--bootstrap-server', node.kafka, '--command-config', properties];
    return (name, words) => runKafkaTool(name, [...reach, ...words.split(' ')]);
  };
  const [asAdmin, asAlice] = [toolAs(admin.user, admin.password), toolAs('alice', 'secret')];
  const configs = (words) =>
    asAdmin(
      'org.apache.kafka.tools.ConfigCommand',
      `--entity-type users --entity-name alice ${words}`,
    );
  const acls = (words) => asAdmin('org.apache.kafka.tools.AclCommand', words);
  const root = client(admin);
  await Promise.all(['orders', 'hidden'].map((topic) => root.createTopic(topic)));

  await configs('--alter --add-config SCRAM-SHA-512=[iterations=8192,password=secret]');
  await configs('--alter --add-config producer_byte_rate=100000');
  const described = await configs('--describe');
  t.regex(described, /producer_byte_rate=100000/);
  t.regex(described, /SCRAM-SHA-512=iterations=8192/);

  const produce = (topic) =>
    asAlice(
      'org.apache.kafka.tools.ProducerPerformance',
      `--topic ${topic} --num-records 500 --record-size 1000 --throughput -1 --print-metrics`,
    );
  const rights = '--allow-principal User:alice --producer --consumer --topic orders --group g';
  await acls(`--add ${rights}`);
  t.regex(
    await acls('--list --topic orders'),
    /User:alice, host=\*, operation=WRITE, permissionType=ALLOW/,
  );
  const [, throttleMs] = /produce-throttle-time-max:\S+\s*: (\d+)/.exec(await produce('orders'));
  t.true(Number(throttleMs) > 0);
  t.is(await root.findOffset('orders', 0, 'end'), 500);
  t.is((await asAlice('org.apache.kafka.tools.TopicCommand', '--list')).trim(), 'orders');

  const consume = (group) =>
    asAlice(
      'org.apache.kafka.tools.consumer.ConsoleConsumer',
      `--topic orders --group ${group} --from-beginning --max-messages 3 --timeout-ms 60000`,
    );
  t.is((await consume('g')).trim().split('\n').length, 3);
  await t.throwsAsync(asAlice('org.apache.kafka.tools.AclCommand', '--list'), {
    message: /ClusterAuthorizationException/,
  });

  await acls(`--remove --force ${rights}`);
  await configs('--alter --delete-config SCRAM-SHA-512');
  await configs('--alter --delete-config producer_byte_rate');
  const { access } = root;
  t.deepEqual(
    [await access.listAcls(), await access.listUsers(), await access.listQuotas()],
    [[], [], []],
  );
});
