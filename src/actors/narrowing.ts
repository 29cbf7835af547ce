/**
 * Gives `on(type, run)`, which makes a guard or action for the events of that type. xstate types a
 * named one as taking any event, and its `assertEvent` is too slow to call for every batch.
 */
export function narrowing<
  Context,
  Event extends { readonly type: string },
  Narrow extends Context = Context,
>() {
  return <Type extends Event['type'], Value>(
    _type: Type | Type[],
    run: (context: Narrow, event: Extract<Event, { type: Type }>) => Value,
  ) =>
    ({ context, event }: { context: Context; event: Event }): Value =>
      run(context as Narrow, event as Extract<Event, { type: Type }>);
}
