// Package connection holds what the examples share: a channel, and the rule for repeating a call.
package connection

import (
	"context"
	"fmt"
	"log"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	keelson "example/gen/keelson/v1"
)

// Open connects to a node or a proxy.
func Open(target string) *grpc.ClientConn {
	channel, err := grpc.NewClient(target,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// Pings find a node that has frozen.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}))
	if err != nil {
		log.Fatal(err)
	}
	return channel
}

// IsPassing says whether a node or a proxy was out of reach, too slow, or reset the call. If so, it
// waits a moment. The call may or may not have happened.
func IsPassing(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal:
		log.Print("trying again: ", err)
		time.Sleep(100 * time.Millisecond)
		return true
	}
	return false
}

// Settle sends the same request until it has a definite outcome, or the context ends.
func Settle[Request, Response any](
	ctx context.Context,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (Response, error) {
	for {
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		response, err := method(attempt, request)
		cancel()
		if ctx.Err() != nil || !IsPassing(err) {
			return response, err
		}
	}
}

// Print shows what a response of Poll or Consume holds.
func Print(partitions []*keelson.PartitionRecords, problems []*keelson.PartitionError) {
	for _, partition := range partitions {
		for _, record := range partition.Records {
			fmt.Printf("%s\t%s\n", record.Key, record.Value)
		}
	}
	for _, problem := range problems {
		log.Print(problem.Error.Message)
	}
}
