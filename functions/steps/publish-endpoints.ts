import type { StepDefinition } from './step.ts';

/** The record is where endpoints are published; status follows it. That one write is both the claim and the step. */
export const publishEndpoints: StepDefinition<{ endpoints: string[]; because: string }> = {
  describe: ({ endpoints, because }) => `Publish ${endpoints.join(', ')}: ${because}`,
  run: ({ endpoints }, { record }) =>
    record.update(({ etcd }) => {
      etcd.endpoints = endpoints;
    }),
};
