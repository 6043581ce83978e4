package grpcapi

import (
	"strings"

	"google.golang.org/grpc"
)

// Guest is a service of another protocol that shares the port. It needs the API
// token like the rest.
type Guest interface {
	// Descriptor describes the service, which the Guest itself implements.
	Descriptor() *grpc.ServiceDesc
	// HealthName is a name, beside the service's own, that its health goes by.
	HealthName() string
	// Refused is told of each call that lacked the token. It must not block.
	Refused()
}

// Add serves g. Call it before Serve.
func (s *Server) Add(g Guest) {
	s.grpc.RegisterService(g.Descriptor(), g)
	s.guests = append(s.guests, g)
}

// refused tells the guest, if the method is one's.
func (s *Server) refused(method string) {
	service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	for _, g := range s.guests {
		if g.Descriptor().ServiceName == service {
			g.Refused()
		}
	}
}
