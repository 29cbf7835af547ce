// A generated stub, with a stream for each partition. It follows the contract in ../drivers.ts.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example/connection"
	keelson "example/gen/keelson/v1"
)

const recordsPerRequest, window = 100, 4

type Job struct {
	Task, Topic, ValuesFile string
	Nodes                   []string
	Partitions, RecordBytes int
	Seconds                 float64
	values                  []byte
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func (job *Job) valueAt(partition int32, offset int64) []byte {
	at := (int(offset)*job.Partitions + int(partition)) * job.RecordBytes % len(job.values)
	return job.values[at : at+job.RecordBytes]
}

func produce(job *Job, logs keelson.LogServiceClient, partition int32) (count int64) {
	stream := must(logs.ProduceStream(context.Background()))
	inFlight := make(chan struct{}, window)
	go func() {
		for start, offset := time.Now(), int64(0); time.Since(start).Seconds() < job.Seconds; {
			request := &keelson.ProduceRequest{Topic: job.Topic}
			for ; len(request.Records) < recordsPerRequest; offset++ {
				request.Records = append(request.Records, &keelson.Record{Value: job.valueAt(partition, offset), Partition: &partition})
			}
			inFlight <- struct{}{}
			// If a send fails, Recv says why.
			_ = stream.Send(request)
		}
		_ = stream.CloseSend()
	}()
	for {
		response, err := stream.Recv()
		if err == io.EOF {
			return count
		}
		if must(response, err).FailedCount > 0 {
			log.Fatal(response)
		}
		count += int64(len(response.Results))
		<-inFlight
	}
}

func consume(job *Job, logs keelson.LogServiceClient, partition int32) (count int64) {
	request := &keelson.ReadRequest{Topic: job.Topic, Partition: partition, Until: &keelson.ReadRequest_StopAtEnd{StopAtEnd: true}}
	stream := must(logs.Read(context.Background(), request))
	for {
		response, err := stream.Recv()
		if err == io.EOF {
			return count
		}
		for _, record := range must(response, err).Records {
			if !bytes.Equal(record.Value, job.valueAt(partition, record.Offset)) {
				log.Fatal("wrong value at offset ", record.Offset)
			}
			count++
		}
	}
}

func run(job *Job) map[string]any {
	task := map[string]func(*Job, keelson.LogServiceClient, int32) int64{"produce": produce, "consume": consume}[job.Task]
	job.values = must(os.ReadFile(job.ValuesFile))
	var count atomic.Int64
	var streams sync.WaitGroup
	start := time.Now()
	for partition, node := range job.Nodes {
		channel := connection.Open(node)
		defer channel.Close()
		streams.Go(func() { count.Add(task(job, keelson.NewLogServiceClient(channel), int32(partition))) })
	}
	streams.Wait()
	return map[string]any{"count": count.Load(), "seconds": time.Since(start).Seconds(), "totalCount": count.Load()}
}

func main() {
	jobs := json.NewDecoder(os.Stdin)
	for job := new(Job); jobs.Decode(job) == nil; job = new(Job) {
		must(os.Stdout.Write(append(must(json.Marshal(run(job))), '\n')))
	}
}
