// Prints a topic's records as a member of a group, at least once, over a stream.
//
// Usage: go run ./consume TARGET TOPIC GROUP
package main

import (
	"context"
	"crypto/rand"
	"io"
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
	opening := &keelson.ConsumeRequest{
		Subscription: &keelson.Subscription{Group: group, Topics: []string{topic}, MemberId: rand.Text()},
	}

	running, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	for running.Err() == nil {
		// After Aborted the member has lapsed, and the next stream joins again.
		err := consume(running, groups, opening)
		if err != io.EOF && status.Code(err) != codes.Aborted && !connection.IsPassing(err) {
			log.Fatal(err)
		}
	}
}

// Runs one stream, and leaves in opening the cursor from which the next one resumes.
func consume(running context.Context, groups keelson.GroupServiceClient, opening *keelson.ConsumeRequest) error {
	stream, err := groups.Consume(context.Background())
	if err != nil {
		return err
	}
	// If a send fails, Recv says why.
	_ = stream.Send(opening)
	for isLeaving := false; ; {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		if isLeaving {
			continue
		}
		connection.Print(response.Partitions, response.Errors)
		// This commits, lets go of revoked partitions, and asks for the next records.
		opening.Cursor = response.Cursor
		_ = stream.Send(&keelson.ConsumeRequest{Commit: response.Cursor})
		if isLeaving = running.Err() != nil; isLeaving {
			// To close our side of the stream is to leave the group.
			_ = stream.CloseSend()
		}
	}
}
