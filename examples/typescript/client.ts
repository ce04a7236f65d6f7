// What the three programs share: the connection, error reasons, repeats and stopping.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, credentials, Metadata, status, type ServiceError } from '@grpc/grpc-js';
import { ErrorInfo, Status } from './gen/status.js';

const TRANSIENT = [status.UNAVAILABLE, status.CANCELLED, status.DEADLINE_EXCEEDED];

export const client = new Client(
  (process.env.WORKQUEUE_SERVER ?? '127.0.0.1:50051').replace('http://', ''),
  credentials.createInsecure(),
  // By default gRPC waits up to two minutes to reconnect, and never notices a dead peer.
  { 'grpc.max_reconnect_backoff_ms': 5_000, 'grpc.keepalive_time_ms': 20_000 },
);

export const metadata = new Metadata();
const key = process.env.WORKQUEUE_API_KEY?.trim();
if (key) metadata.set('authorization', `Bearer ${key}`);

interface Method<Request, Reply> {
  path: string;
  requestSerialize: (request: Request) => Buffer;
  responseDeserialize: (bytes: Buffer) => Reply;
}

/** A unary call as a promise, with a deadline. */
export function call<Request, Reply>(
  method: Method<Request, Reply>,
  request: Request,
  timeoutMs = 30_000,
): Promise<Reply> {
  const { path, requestSerialize: encode, responseDeserialize: decode } = method;
  const options = { deadline: Date.now() + timeoutMs };
  return new Promise((resolve, reject) => {
    client.makeUnaryRequest(path, encode, decode, request, metadata, options, (error, reply) =>
      error ? reject(error) : resolve(reply as Reply),
    );
  });
}

export function isRpcError(error: unknown): error is ServiceError {
  return error instanceof Error && 'code' in error && 'metadata' in error;
}

/** The server's reason, such as LEASE_LOST. Undefined if the error is not the server's. */
export function reason(error: unknown): string | undefined {
  const [bytes] = isRpcError(error) ? error.metadata.get('grpc-status-details-bin') : [];
  const details = Buffer.isBuffer(bytes) ? Status.decode(bytes).details : [];
  const info = details.find((detail) => detail.typeUrl.endsWith('/google.rpc.ErrorInfo'));
  return info && ErrorInfo.decode(info.value).reason;
}

/** Repeats a call through an outage. It may have taken effect, so it must be safe to repeat. */
export async function retry<T>(attempt: () => Promise<T>, stop?: AbortSignal): Promise<T> {
  for (let delay = 500; ; delay = Math.min(delay * 2, 5_000)) {
    try {
      return await attempt();
    } catch (error) {
      const transient = isRpcError(error) && TRANSIENT.includes(error.code);
      if (stop?.aborted || !(transient || reason(error) === 'OVERLOADED')) throw error;
      console.error(`trying again: ${String(error)}`);
    }
    // At random, so that clients do not all come back at once.
    await sleep(delay * (1 + Math.random() / 2), undefined, { signal: stop });
  }
}

/** The first SIGTERM or Ctrl-C aborts it. A second ends the program at once. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  process.once('SIGTERM', () => controller.abort());
  process.once('SIGINT', () => controller.abort());
  return controller.signal;
}

export function exit(message: string): never {
  console.error(message);
  process.exit(1);
}
