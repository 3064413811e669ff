package registry

import (
	"context"
	"errors"

	"connectrpc.com/connect"
)

// interceptor counts the calls that fail.
type interceptor struct{ *counters }

func (i interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		i.count(ctx, err)
		return response, err
	}
}

func (i interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		err := next(ctx, conn)
		i.count(ctx, err)
		if form, ok := errors.AsType[*formError](err); ok {
			return connect.NewError(connect.CodeInvalidArgument, form) // Without the words that Connect puts before it.
		}
		return err
	}
}

func (interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// count passes over a caller that has hung up, which is how most watches end.
func (i interceptor) count(ctx context.Context, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		i.refused(connect.CodeOf(err))
	}
}
