import type { FastifyReply, FastifyRequest } from "fastify";
import type { Weir } from "./client.js";
import { type LimitOptions, limiter } from "./middleware.js";

declare module "fastify" {
  interface FastifyRequest {
    /** The request's ticket, if its checks reserved or took a concurrency slot. */
    weirTicket?: string;
  }
}

/** Returns a hook for `onRequest`, or for `preHandler` where the key depends on authentication or the body. */
export function limit(weir: Weir, options: LimitOptions<FastifyRequest> = {}) {
  const decide = limiter(weir, options);
  return async (request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply | undefined> => {
    const verdict = await decide(request, {
      incoming: request.raw,
      url: request.originalUrl,
      response: reply.raw,
      getHeader: (name) => reply.getHeader(name),
      setHeader: (name, value) => reply.header(name, value),
    });
    // To a string Fastify would add a charset.
    if (verdict?.allowed === false) return reply.code(verdict.status).send(Buffer.from(verdict.body));
    if (verdict?.ticket) request.weirTicket = verdict.ticket;
    return undefined;
  };
}
