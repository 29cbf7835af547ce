// Reads a history of registers from each line, and prints Porcupine's verdict and how long it took.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

type recorded struct {
	Key, Name, Outcome string
	Input, Output      any
	Invoked, Completed int64
}

type call struct {
	key            string
	kind           byte
	expected, next int
	unknown        bool
}

const empty = -1

func number(value any) int {
	switch typed := value.(type) {
	case float64:
		return int(typed)
	case bool:
		if typed {
			return 1
		}
		return 0
	}
	return empty
}

var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[string][]porcupine.Operation{}
		for _, operation := range history {
			key := operation.Input.(*call).key
			byKey[key] = append(byKey[key], operation)
		}
		for _, part := range byKey {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return empty },
	Hash: func(state any) uint64 { return uint64(state.(int)) * 0x9e3779b97f4a7c15 },
	Step: func(state, input, output any) (bool, any) {
		asked := input.(*call)
		switch {
		case asked.kind == 'r':
			return output == state, state
		case asked.kind == 'w':
			return true, asked.next
		case asked.expected == state.(int):
			return asked.unknown || output == 1, asked.next
		}
		return asked.unknown || output == 0, state
	},
}

// An unknown outcome never returns, so it may come after everything else, as if it had no effect.
func operationsOf(history []recorded) (operations []porcupine.Operation) {
	for _, one := range history {
		asked := &call{key: one.Key, kind: one.Name[0], next: number(one.Input), unknown: one.Outcome == "unknown"}
		if pair, isPair := one.Input.([]any); isPair {
			asked.expected, asked.next = number(pair[0]), number(pair[1])
		}
		if asked.unknown {
			if asked.kind == 'r' {
				continue
			}
			one.Completed = math.MaxInt64
		}
		operations = append(operations, porcupine.Operation{
			Input: asked, Output: number(one.Output), Call: one.Invoked, Return: one.Completed,
		})
	}
	return operations
}

func main() {
	limit := flag.Duration("limit", time.Minute, "for each history")
	flag.Parse()
	decoder := json.NewDecoder(os.Stdin)
	for {
		var history []recorded
		if err := decoder.Decode(&history); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		operations := operationsOf(history)
		start := time.Now()
		verdict := porcupine.CheckOperationsTimeout(registers, operations, *limit)
		fmt.Println(verdict, time.Since(start).Seconds()*1000)
	}
}
