// Prints a topic's records as a member of a group, at least once, with unary calls.
//
// Usage: go run ./poll TARGET TOPIC GROUP
package main

import (
	"context"
	"crypto/rand"
	"log"
	"os"
	"os/signal"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example/connection"
	keelson "example/gen/keelson/v1"
)

func main() {
	target, topic, group := os.Args[1], os.Args[2], os.Args[3]
	groups := keelson.NewGroupServiceClient(connection.Open(target))
	request := &keelson.PollRequest{
		Subscription: &keelson.Subscription{Group: group, Topics: []string{topic}, MemberId: rand.Text()},
		MaxWaitMs:    new(int32(1000)),
	}

	running, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	for {
		polled, err := connection.Settle(running, groups.Poll, request)
		if running.Err() != nil {
			break
		}
		if err != nil {
			log.Fatal(err)
		}
		request.Cursor = polled.Cursor
		connection.Print(polled.Partitions, polled.Errors)
		_, err = connection.Settle(running, groups.Commit, &keelson.CommitRequest{Cursor: polled.Cursor})
		// After Aborted the member has lapsed, and its next poll joins again.
		if err != nil && running.Err() == nil && status.Code(err) != codes.Aborted {
			log.Fatal(err)
		}
	}
	stop()
	if request.Cursor != "" {
		_, err := connection.Settle(context.Background(), groups.LeaveGroup, &keelson.LeaveGroupRequest{Cursor: request.Cursor})
		if err != nil {
			log.Fatal(err)
		}
	}
}
