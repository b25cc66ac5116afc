import { expect, test } from 'vitest';
import { backOffMs } from '../../../lib/queue/failure-counts.ts';
import { redisOptions, redisUrl } from '../../../lib/queue/redis-options.ts';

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

test('a URL gives the login, address and database, and a password in its own variable wins', () => {
  const settings = { redisUrl: 'rediss://us%40er:a%2Fb@[::1]/2' };
  expect(redisOptions(settings, {})).toMatchObject({
    username: 'us@er',
    password: 'a/b',
    host: '::1',
    port: 6379,
    db: 2,
  });
  expect(redisOptions(settings, { QUORATE_REDIS_PASSWORD: '100% @/#' }).password).toBe('100% @/#');
});

test.each([
  [{ redisUrl: 'redis://:hunter2@localhost/queue' }, /only a database number/],
  [{ redisUrl: 'redis://:hunter2%@localhost' }, /stray %/],
  [{ redisUrl: 'redis://:hunter2@localhost', redisCa: 'ca.crt' }, /need a rediss:/],
  [{ redisUrl: 'rediss://:hunter2@localhost', redisCa: import.meta.filename }, /--redis-ca .* is not a PEM/],
  [{ redisUrl: 'rediss://:hunter2@localhost', redisCert: 'tls.crt' }, /both --redis-cert and --redis-key/],
  [{ redisUrl: 'redis://:hunter2@main:6379', redisSentinels: [{ host: 'localhost', port: 1 }] }, /name and no port/],
])('%j is refused', (settings, message) => {
  expect(() => redisOptions(settings, {})).toThrow(message);
  expect(() => redisOptions(settings, {})).not.toThrow('hunter2');
});
