// Hello greets the world from a few goroutines.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

func main() {
	greetings := []string{"Hello", "Bonjour", "こんにちは"}
	lines := make([]string, len(greetings))
	var group sync.WaitGroup
	for i, greeting := range greetings {
		group.Go(func() { lines[i] = fmt.Sprintf("%s, Gust!", greeting) })
	}
	group.Wait()
	for _, line := range lines {
		fmt.Println(line)
	}
	fmt.Println("Running on the runtime of", runtime.Version())
}
