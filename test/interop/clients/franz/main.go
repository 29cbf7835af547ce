// Follows the contract in ../../peers/clients.ts.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func main() {
	seeds := kgo.SeedBrokers(strings.Split(os.Args[2], ",")...)
	switch os.Args[1] {
	case "produce":
		produce(seeds, os.Args[3], codecs[os.Args[4]])
	case "consume":
		consume(context.Background(), seeds, kgo.ConsumeTopics(os.Args[3]))
	case "join":
		join(seeds, os.Args[3], os.Args[4])
	}
}

// franz-go is idempotent unless told otherwise.
func produce(seeds kgo.Opt, topic string, codec kgo.CompressionCodec) {
	client, err := kgo.NewClient(seeds, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec))
	check(err)
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		key, value, _ := strings.Cut(lines.Text(), "\t")
		client.Produce(context.Background(), kgo.KeyStringRecord(key, value), func(_ *kgo.Record, err error) {
			check(err)
		})
	}
	check(lines.Err())
	check(client.Flush(context.Background()))
}

func join(seeds kgo.Opt, topic string, group string) {
	running, stop := context.WithCancel(context.Background())
	go func() {
		io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	consume(running, seeds, kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.AutoCommitInterval(200*time.Millisecond))
}

func consume(running context.Context, options ...kgo.Opt) {
	client, err := kgo.NewClient(options...)
	check(err)
	defer client.Close()
	for {
		fetches := client.PollFetches(running)
		if errors.Is(fetches.Err0(), context.Canceled) {
			return
		}
		// The client joins again by itself when it has lost its session.
		if lost := new(*kgo.ErrGroupSession); !errors.As(fetches.Err(), lost) {
			check(fetches.Err())
		}
		fetches.EachRecord(func(record *kgo.Record) {
			fmt.Printf("%d\t%d\t%s\t%s\n", record.Partition, record.Offset, record.Key, record.Value)
		})
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
