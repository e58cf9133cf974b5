// Builds a client for every API group of Kubernetes, and prints the request that would list pods.
package main

import (
	"fmt"
	"log"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func main() {
	clients, err := kubernetes.NewForConfig(&rest.Config{Host: "http://127.0.0.1:8080"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(clients.CoreV1().RESTClient().Get().Namespace("default").Resource("pods").URL())
}
