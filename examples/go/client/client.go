// Package client is what the three programs share: the connection, error reasons, repeats and
// stopping.
package client

import (
	"context"
	"log"
	"math/rand"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// Connect returns a connection to WORKQUEUE_SERVER, which reconnects by itself.
func Connect() *grpc.ClientConn {
	address := strings.TrimPrefix(os.Getenv("WORKQUEUE_SERVER"), "http://")
	if address == "" {
		address = "127.0.0.1:50051"
	}
	// By default gRPC waits up to two minutes to reconnect, and never notices a dead peer.
	reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 20 * time.Second}
	reconnect.Backoff.MaxDelay = 5 * time.Second
	// Dial and WithInsecure work in every gRPC 1.x. From 1.63 on, prefer NewClient.
	conn, err := grpc.Dial(address, grpc.WithInsecure(), grpc.WithConnectParams(reconnect),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second}))
	if err != nil {
		log.Fatal(err)
	}
	return conn
}

// WithKey makes a call send WORKQUEUE_API_KEY, if that is set.
func WithKey(ctx context.Context) context.Context {
	if key := strings.TrimSpace(os.Getenv("WORKQUEUE_API_KEY")); key != "" {
		return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+key)
	}
	return ctx
}

// Stopping ends at the first SIGTERM or Ctrl-C. A second ends the program at once.
func Stopping() context.Context {
	ctx, reset := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	go func() {
		<-ctx.Done()
		reset()
	}()
	return ctx
}

// Reason returns the server's reason, such as LEASE_LOST, or "" if the error is not the server's.
func Reason(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.Reason
		}
	}
	return ""
}

// Retry repeats attempt through an outage, until stop ends. An attempt that failed may have taken
// effect, so it must be safe to repeat.
func Retry(stop context.Context, attempt func() error) error {
	for delay := 500 * time.Millisecond; ; {
		err := attempt()
		code := status.Code(err)
		transient := code == codes.Unavailable || code == codes.Canceled || code == codes.DeadlineExceeded
		if stop.Err() != nil || !(transient || Reason(err) == "OVERLOADED") {
			return err
		}
		log.Print("trying again: ", err)
		// At random, so that clients do not all come back at once.
		if !Sleep(stop, delay+time.Duration(rand.Int63n(int64(delay/2)))) {
			return err
		}
		if delay < 4*time.Second {
			delay *= 2
		}
	}
}

// Call makes a unary call with Retry. Each attempt has a deadline, and stop does not cut it short.
func Call[Request, Reply any](
	stop context.Context,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error),
	request Request,
) (reply Reply, err error) {
	err = Retry(stop, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		reply, err = method(WithKey(ctx), request)
		return err
	})
	return reply, err
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
