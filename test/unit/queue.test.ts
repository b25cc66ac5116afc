import { expect, test } from 'vitest';
import { backOffMs } from '../../lib/queue/failure-counts.ts';
import { redisUrl } from '../../lib/queue/redis.ts';

test('back-off doubles from 250 ms up to its cap, however long the failures go on', () => {
  const delays = [1, 2, 3, 6, 7, 5000].map((failures) => backOffMs(failures, 10_000));
  expect(delays).toEqual([250, 500, 1000, 8000, 10_000, 10_000]);
});

test.each(['redis://:hunter2@127.0.0.1:6379', 'rediss://user:hunter2@[::1]/2'])('%s is a Redis URL', (url) => {
  expect(redisUrl(url)).toBe(url);
});

test.each(['hunter2', 'http://:hunter2@127.0.0.1', 'redis://:hunter2@', 'redis:hunter2'])(
  '%s is refused without being quoted',
  (url) => {
    expect(() => redisUrl(url)).toThrow(/^QUORATE_REDIS_URL must be a redis:\/\/ or rediss:\/\/ URL with a host\.$/);
  },
);
