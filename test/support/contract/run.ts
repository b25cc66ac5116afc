import { describe, test } from 'vitest';
import { CASES } from './cases.ts';

/** Declares a test for each contract case. `newCluster` is given a name that no other case has. */
export function testContract(subject: 'model' | 'standIn' | 'real', newCluster) {
  describe.concurrent.for(Object.keys(CASES))('%s', (topic) => {
    CASES[topic].forEach(({ name, given, read, expected, differs, skip }, index) => {
      const difference = differs?.[subject];
      const wanted = difference ? difference.returns : expected;
      const title = difference ? `unlike Cluster API, where ${name}: ${difference.because}` : name;

      test(title, async (context) => {
        context.skip(skip?.[subject] !== undefined, skip?.[subject]);
        const cluster = await newCluster(`${topic.toLowerCase().replaceAll(' ', '-')}-${index}`);
        await given?.(cluster);
        const holds = async () => {
          context.expect(await read(cluster)).toEqual(wanted);
          return true;
        };
        await cluster.until(holds);
        await cluster.letControllersRun();
        await holds();
      });
    });
  });
}
