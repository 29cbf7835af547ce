// Follows the contract in ../../peers/clients.ts.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strings"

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
	if os.Args[1] == "produce" {
		produce(seeds, os.Args[3], codecs[os.Args[4]])
	} else {
		consume(seeds, os.Args[3])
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

func consume(seeds kgo.Opt, topic string) {
	client, err := kgo.NewClient(seeds, kgo.ConsumeTopics(topic))
	check(err)
	for {
		fetches := client.PollFetches(context.Background())
		check(fetches.Err())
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
