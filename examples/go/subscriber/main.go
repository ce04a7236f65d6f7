// Subscriber prints each item that finishes. The server keeps its place, so it goes on where it
// stopped.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"example.com/invoices/client"
	pb "example.com/invoices/workqueuev1"
)

func follow(stop context.Context, items pb.ItemServiceClient, queue, subscription string) error {
	ctx, cancel := context.WithCancel(stop)
	defer cancel()
	stream, err := items.Watch(client.WithKey(ctx), &pb.WatchRequest{
		Queue:        queue,
		Subscription: subscription,
		EventTypes: []pb.EventType{
			pb.EventType_EVENT_TYPE_ITEM_PROCESSED,
			pb.EventType_EVENT_TYPE_ITEM_FAILED,
		},
		FromStart: true, // Only until the subscription has a saved cursor.
	})
	if err != nil {
		return err
	}
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, event := range message.Events {
			fmt.Println(event.Sequence, event.Item.GetReference(), event.State)
		}
		// After the events, so that a crash repeats some and skips none. With no events too, so
		// that the cursor does not expire.
		_, err = client.Call(stop, items.SaveCursor, &pb.SaveCursorRequest{
			Queue:        queue,
			Subscription: subscription,
			Change:       &pb.SaveCursorRequest_Cursor{Cursor: message.Cursor},
		})
		if err != nil {
			return err
		}
	}
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: subscriber QUEUE SUBSCRIPTION")
	}
	items := pb.NewItemServiceClient(client.Connect())
	stop := client.Stopping()
	err := client.Retry(stop, func() error { return follow(stop, items, os.Args[1], os.Args[2]) })
	if client.Reason(err) == "CURSOR_EXPIRED" {
		log.Fatal("events were missed: catch up with ListItems, then use a new subscription")
	} else if stop.Err() == nil {
		log.Fatal(err)
	}
}
