// Writes each KEY<tab>VALUE line of the input, exactly once and in order.
//
// Usage: go run ./produce TARGET TOPIC < FILE
package main

import (
	"bufio"
	"context"
	"log"
	"os"
	"strings"
	"time"

	"example/connection"
	keelson "example/gen/keelson/v1"
)

func main() {
	target, topic := os.Args[1], os.Args[2]
	logs := keelson.NewLogServiceClient(connection.Open(target))
	opened, err := connection.Settle(context.Background(), logs.OpenProducer, &keelson.OpenProducerRequest{Topic: topic})
	if err != nil {
		log.Fatal(err)
	}

	lines := bufio.NewScanner(os.Stdin)
	for sequence := int32(0); ; sequence++ {
		request := &keelson.ProduceRequest{Topic: topic, ProducerHandle: opened.ProducerHandle, Sequence: &sequence}
		for len(request.Records) < 100 && lines.Scan() {
			key, value, _ := strings.Cut(lines.Text(), "\t")
			request.Records = append(request.Records, &keelson.Record{Key: []byte(key), Value: []byte(value)})
		}
		if err := lines.Err(); err != nil {
			log.Fatal(err)
		}
		if len(request.Records) == 0 {
			return
		}
		write(logs, request)
	}
}

// Each partition succeeds or fails by itself. A repeat writes only what is missing.
func write(logs keelson.LogServiceClient, request *keelson.ProduceRequest) {
	for {
		response, err := connection.Settle(context.Background(), logs.Produce, request)
		if err != nil {
			log.Fatal(err)
		}
		if response.FailedCount == 0 {
			return
		}
		for _, result := range response.Results {
			if failure := result.GetError(); failure != nil && !failure.Retriable {
				log.Fatal(failure.Message)
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
}
