import type { Request, RequestHandler } from "express";
import type { Weir } from "./client.js";
import { type LimitOptions, limiter } from "./middleware.js";

/** Returns Express middleware. A handler finds its request's ticket, if any, in `res.locals.weirTicket`. */
export function limit(weir: Weir, options: LimitOptions<Request> = {}): RequestHandler {
  const decide = limiter(weir, options);
  return (request, response, next) => {
    decide(request, {
      incoming: request,
      url: request.originalUrl,
      response,
      getHeader: (name) => response.getHeader(name),
      setHeader: (name, value) => response.setHeader(name, value),
    }).then((verdict) => {
      if (verdict?.allowed === false) {
        response.status(verdict.status).end(verdict.body);
        return;
      }
      if (verdict?.ticket) response.locals.weirTicket = verdict.ticket;
      next();
    }, next);
  };
}
