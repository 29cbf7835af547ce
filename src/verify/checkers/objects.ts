/** Checks that each object which has a model, a register or a topic, is linearizable. */
import { KeelsonError } from '../../model/errors.ts';
import { ofType, type Operation } from '../history.ts';
import { anomaly, type Anomaly, type AnomalyKind } from './anomaly.ts';
import { groupBy } from './group-by.ts';
import { linearize, type Linearizability, type Proof } from './linearizability.ts';
import type { Model, Models } from './model.ts';
import type { Limits } from './order-search.ts';
import { register } from './register.ts';
import { saysSomething, topicModel } from './topic-model.ts';

interface Subject {
  readonly name: string;
  readonly kind: AnomalyKind;
  readonly size: number;
  search(limits: Limits): Linearizability<Operation>;
}

/** Every object gets this much first, so that a hard one cannot hide an anomaly in an easy one. */
const FIRST_STEPS_PER_OPERATION = 2000;
const MAX_PROOFS = 5;

export function modelNamed(name: string, models: Models = {}): Model | undefined {
  if (Object.hasOwn(models, name)) return models[name];
  return name === 'register' ? register : undefined;
}

function* subjectsOf(operations: readonly Operation[], models?: Models): Iterable<Subject> {
  const onTopics = operations.filter((one) => 'topic' in one).filter(saysSomething);
  for (const [topic, own] of groupBy(onTopics, (one) => one.topic)) {
    const kind = 'metadata-not-linearizable';
    const search = (limits: Limits) => linearize(topicModel, own, limits);
    yield { name: `topic ${topic}`, kind, size: own.length, search };
  }
  const actions = ofType(operations, 'action').filter(({ outcome }) => outcome !== 'failed');
  for (const [name, ofModel] of groupBy(actions, (one) => one.model)) {
    const model = modelNamed(name, models);
    if (!model) throw new KeelsonError('INVALID_REQUEST', `There is no model named ${name}.`);
    for (const action of ofModel) {
      const objection = model.objection?.(action);
      if (objection) throw new KeelsonError('INVALID_REQUEST', objection);
    }
    for (const [key, own] of groupBy(ofModel, (one) => one.key)) {
      const search = (limits: Limits) => linearize(model, own, limits);
      yield { name: `${name} ${key}`.trim(), kind: 'not-linearizable', size: own.length, search };
    }
  }
}

function violationOf({ name, kind }: Subject, { operations, isWhole }: Proof<Operation>): Anomaly {
  const said = (explanation: string) => anomaly(kind, explanation, ...operations);
  if (!isWhole) return said(`No order of the operations on ${name} gets past these.`);
  return operations.length === 1
    ? said(`No operation on ${name}, in any order, leads to a state that gives this result.`)
    : said(`No order of these operations on ${name} explains them, whatever the others did.`);
}

export function checkObjects(operations: readonly Operation[], limits: Limits, models?: Models) {
  const violations: Anomaly[] = [];
  let unproved = 0;
  /** Gives the limit that it passed, if any. */
  const check = (subject: Subject, maxSteps: number) => {
    const result = subject.search({ ...limits, maxSteps });
    if (result.verdict !== 'violated') return 'limit' in result ? result.limit : undefined;
    if (violations.length < MAX_PROOFS) violations.push(violationOf(subject, result.prove()));
    else unproved++;
    return undefined;
  };
  const hard = [...subjectsOf(operations, models)].filter((subject) => {
    const share = FIRST_STEPS_PER_OPERATION * subject.size;
    return check(subject, Math.min(share, limits.maxSteps));
  });
  const undecided = hard.flatMap((subject) => {
    const limit = check(subject, limits.maxSteps);
    const explanation = `The search for an order on ${subject.name} passed its limit of ${limit}.`;
    return limit ? [anomaly('undecided', explanation)] : [];
  });
  if (unproved > 0) violations.push({ ...violations.pop()!, echoes: unproved });
  return { violations, undecided };
}
