package registry

import (
	"fmt"

	"connectrpc.com/connect"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/problem"
)

func refusef(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// withCode gives a failed read or write the code that tells a client whether to try again.
func (s *service) withCode(err error) error {
	switch p, _ := problem.Split(err); {
	case err == nil:
		return nil
	case s.store.APIServerStarting():
		return connect.NewError(connect.CodeUnavailable, err)
	case p != nil && p.Reason == v1alpha1.ReasonRejected:
		return connect.NewError(connect.CodeInvalidArgument, err)
	case apierrors.IsNotFound(err):
		return connect.NewError(connect.CodeNotFound, err)
	case p != nil || apierrors.IsForbidden(err):
		return connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return connect.NewError(connect.CodeUnavailable, err)
}
