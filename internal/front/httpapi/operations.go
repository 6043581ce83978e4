package httpapi

import (
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/front/answer"
)

const (
	// roomPerCheck is about what a check in a batch and its result hold until
	// the client has read the answer.
	roomPerCheck = 1 << 10
	// resultBytes is about the length of one result in JSON.
	resultBytes = 300
)

// routeOperations mounts each operation under its name. An override and an assign
// have bodies of their own, and are mounted elsewhere.
func (s *Server) routeOperations() {
	for op := range algo.Ops {
		traits, class := op.Traits(), API
		if traits.Admin {
			class = Admin
		}
		if op != algo.Override && op != algo.Assign {
			s.Handle("POST /v1/"+traits.Name, class, s.operation(op))
		}
	}
}

// operation serves one operation on one key.
func (s *Server) operation(op algo.Op) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := s.bodies.read(w, r)
		if err != nil {
			return err
		}
		defer body.release()
		req, err := parseRequest(body.buf, op)
		if err != nil {
			return err
		}
		if req.ID == "" && op.Traits().Takes&algo.FieldID != 0 {
			if req.ID, err = headerID(r); err != nil {
				return err
			}
		}
		if req.Wait > 0 {
			// This fails only on a connection that is closed already.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(req.Wait + writeTimeout))
		}
		res, err := s.node.Do(r.Context(), op, &req)
		if err != nil {
			return err
		}
		status := http.StatusOK
		if op == algo.Check {
			status = answer.Status(&res)
		}
		s.setHeaders(w, &res)
		if status == http.StatusOK {
			// Only a check is worth sending again.
			delete(w.Header(), "Retry-After")
		}
		w.WriteHeader(status)
		body.reply(appendResult(body.buf[:0], &res))
		return nil
	}
}

func (s *Server) batch(w http.ResponseWriter, r *http.Request) error {
	body, err := s.bodies.read(w, r)
	if err != nil {
		return err
	}
	defer body.release()
	reqs, atomic, err := parseBatch(body.buf)
	if err != nil {
		return err
	}
	id, err := headerID(r)
	if err != nil {
		return err
	}
	request.ShareID(reqs, id)
	if err := body.grow(len(reqs) * roomPerCheck); err != nil {
		return err
	}
	results, err := s.node.Batch(r.Context(), reqs, atomic)
	if err != nil {
		return err
	}
	binding := answer.Binding(results) // the node refuses an empty batch
	s.setHeaders(w, binding)
	w.WriteHeader(http.StatusOK)
	body.reply(appendBatch(slices.Grow(body.buf[:0], len(results)*resultBytes), binding.Allowed, results))
	return nil
}

func (s *Server) setHeaders(w http.ResponseWriter, res *api.Result) {
	h := w.Header()
	h["Content-Type"] = jsonType
	answer.Headers(h, res, s.config.IETFHeaders)
}
