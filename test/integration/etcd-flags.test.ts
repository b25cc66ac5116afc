import { describe } from 'vitest';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { testFlagsOf } from '../support/programs/etcd-flags.ts';

const programs = await ensurePrograms();

describe('etcd 3.4.16', () => testFlagsOf(programs, '3.4.16'));
