// A chat that remembers, in Go with only the standard library. It calls Keepline over HTTP/JSON.
//
//	keepline serve
//	OPENAI_API_KEY=... go run examples/go/main.go
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

const (
	sessionID = "example-go"
	model     = "gpt-4o"
)

type object = map[string]any

var client = &http.Client{Timeout: time.Minute}

func main() {
	settings := object{"system": "You are a shop's support agent. Be brief.", "model": model, "maxInputTokens": 4000}
	if err := keepline("OpenSession", object{"settings": settings}, nil); err != nil {
		log.Fatal(err)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		reply, err := turn(lines.Text())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(reply)
	}
}

// turn stores the user's message, asks the model with a context that fits, and stores the reply that is shown.
func turn(text string) (string, error) {
	var built struct{ BodyJSON string }
	request := object{"append": batch("ROLE_USER", text), "encoding": "ENCODING_JSON"}
	if err := keepline("BuildContext", request, &built); err != nil {
		return "", err
	}
	reply, err := complete(built.BodyJSON)
	if err != nil {
		return "", err
	}
	var verdict struct{ Action string }
	if err := keepline("CheckReply", object{"draft": reply}, &verdict); err != nil {
		return "", err
	}
	if verdict.Action != "ACTION_ALLOW" {
		reply = "Let me ask a colleague to confirm that."
	}
	return reply, keepline("AppendMessages", object{"append": batch("ROLE_ASSISTANT", reply)}, nil)
}

func batch(role, text string) object {
	return object{"messages": []object{{"role": role, "content": text}}}
}

// complete posts a context, which is a Chat Completions request that lacks only the model.
func complete(context string) (string, error) {
	request := object{"model": model}
	if err := json.Unmarshal([]byte(context), &request); err != nil {
		return "", err
	}
	var completion struct {
		Choices []struct{ Message struct{ Content string } }
	}
	url := setting("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
	if err := post(url, os.Getenv("OPENAI_API_KEY"), request, &completion); err != nil {
		return "", err
	}
	if len(completion.Choices) == 0 {
		return "", fmt.Errorf("%s gave no reply", url)
	}
	return completion.Choices[0].Message.Content, nil
}

func keepline(method string, request object, response any) error {
	request["sessionId"] = sessionID
	url := setting("KEEPLINE_URL", "http://127.0.0.1:8051") + "/keepline.v1.MemoryService/" + method
	return post(url, os.Getenv("KEEPLINE_API_KEY"), request, response)
}

func post(url, key string, request object, response any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	call, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	call.Header.Set("Content-Type", "application/json")
	if key != "" {
		call.Header.Set("Authorization", "Bearer "+key)
	}
	answer, err := client.Do(call)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if body, err = io.ReadAll(answer.Body); err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, answer.Status, body)
	}
	if response == nil {
		return nil
	}
	return json.Unmarshal(body, response)
}

func setting(name, fallback string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}
