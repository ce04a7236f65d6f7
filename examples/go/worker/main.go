// Worker processes invoices one at a time, and hands each on. When stopped, it finishes the one in
// hand.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/invoices/client"
	pb "example.com/invoices/workqueuev1"
)

var workers = pb.NewDequeueServiceClient(client.Connect())

// Trying again cannot help.
var errBadTotal = errors.New("the total must be positive")

// Your work goes here. It must stop once ctx ends, which means that the lease is lost.
func process(ctx context.Context, input string) (string, error) {
	invoice := struct {
		Number string   `json:"number"`
		Total  float64  `json:"total"`
		Pages  int      `json:"pages"`
		SeenBy []string `json:"seen_by"`
	}{Pages: 1}
	if err := json.Unmarshal([]byte(input), &invoice); err != nil {
		return "", err
	}
	if invoice.Total <= 0 {
		return "", errBadTotal
	}
	for page := 0; page < invoice.Pages; page++ {
		if !client.Sleep(ctx, 100*time.Millisecond) {
			return "", ctx.Err()
		}
	}
	invoice.SeenBy = append(invoice.SeenBy, "go")
	output, err := json.Marshal(invoice)
	return string(output), err
}

// heartbeats keeps the lease until ctx ends, and calls lost if it cannot.
func heartbeats(ctx context.Context, lease *pb.Lease, lost func()) {
	// Both times are the server's, so this machine's clock may be wrong.
	length := lease.Item.LeaseExpireTime.AsTime().Sub(lease.Item.StartTime.AsTime())
	interval := length / 5
	if interval > 10*time.Second {
		interval = 10 * time.Second
	}
	for renewed := time.Now(); client.Sleep(ctx, interval); {
		sent := time.Now()
		beat, cancel := context.WithTimeout(client.WithKey(ctx), interval)
		_, err := workers.ExtendLease(beat, &pb.ExtendLeaseRequest{LeaseToken: lease.Token})
		cancel()
		nextIsTooLate := time.Since(renewed)+2*interval > length
		if err == nil {
			renewed = sent
		} else if client.Reason(err) == "LEASE_LOST" || nextIsTooLate {
			lost()
		}
	}
}

func handle(lease *pb.Lease, nextQueue string) string {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go heartbeats(ctx, lease, cancel)

	output, err := process(ctx, lease.Item.Input)
	switch {
	case errors.Is(err, errBadTotal):
		return fail(lease, pb.ErrorKind_ERROR_KIND_BUSINESS_EXCEPTION, err)
	case err != nil && ctx.Err() != nil:
		return "lease lost"
	case err != nil:
		return fail(lease, pb.ErrorKind_ERROR_KIND_IT_EXCEPTION, err)
	}

	request := &pb.CompleteRequest{LeaseToken: lease.Token, Output: output}
	if nextQueue != "" {
		// With the same id, an item that is run again is still handed on only once.
		next := &pb.NewItem{Id: lease.Item.Id, Reference: lease.Item.Reference, Input: output}
		request.FollowUps = []*pb.FollowUp{{Queue: nextQueue, Item: next}}
	}
	if _, err := client.Call(context.Background(), workers.Complete, request); err != nil {
		// The work is done but its result was refused, so a retry would do it twice.
		return fail(lease, pb.ErrorKind_ERROR_KIND_DEAD_LETTER, err)
	}
	return "processed"
}

func fail(lease *pb.Lease, kind pb.ErrorKind, cause error) string {
	_, err := client.Call(context.Background(), workers.Fail, &pb.FailRequest{
		LeaseToken: lease.Token,
		Failure:    &pb.Failure{Kind: kind, Message: cause.Error()},
	})
	if client.Reason(err) == "LEASE_LOST" {
		return "lease lost"
	} else if err != nil {
		log.Fatal(err)
	}
	return "failed: " + cause.Error()
}

func main() {
	if flag.Parse(); flag.NArg() < 1 || flag.NArg() > 2 {
		log.Fatal("usage: worker QUEUE [NEXT_QUEUE]")
	}
	host, _ := os.Hostname()
	for stop := client.Stopping(); stop.Err() == nil; {
		reply, err := client.Call(stop, workers.Dequeue, &pb.DequeueRequest{
			Queue:  flag.Arg(0),
			Worker: fmt.Sprintf("%s:%d", host, os.Getpid()),
			// Short, because a stop waits for the call: cancelling it could strand an item.
			Wait: durationpb.New(2 * time.Second),
			// If the reply is lost, the repeat gets the same lease.
			RequestId: uuid.NewString(),
		})
		if err != nil && stop.Err() == nil {
			log.Fatal(err)
		}
		for _, lease := range reply.GetLeases() {
			fmt.Println(lease.Item.Reference, handle(lease, flag.Arg(1)))
		}
	}
}
