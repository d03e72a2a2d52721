// A call into the driver or a GPU cannot be cancelled, so each is made in a forked child that can be killed.
// The supervisor itself has one thread and never waits on anything but these children. They exchange lines of
// JSON.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "base/files.h"
#include "base/node.h"

namespace servefit::qualify {

/// One end of the socket between the supervisor and a child.
class Channel {
 public:
  explicit Channel(int socket = -1) : socket_(socket) {}

  int socket() const { return socket_; }
  void send(const Node& message) const;
  /// Nothing once the other end has gone, or, unless `block`, if no whole message has come.
  std::optional<Node> receive(bool block);
  bool ended() const { return ended_; }

 private:
  int socket_;
  std::string unread_;
  bool ended_ = false;
};

/// It ignores SIGINT, SIGTERM and SIGHUP, which are for the supervisor to act on, and dies with the
/// supervisor.
class Child {
 public:
  using Body = std::function<void(Channel&)>;

  /// What the body prints is appended to `log`. If it throws, its last message is {"error": cause}.
  /// With a `grace`, it gets SIGTERM and that long to end before SIGKILL.
  Child(const Body& body, const fs::path& log, Seconds grace = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  int id() const { return id_; }
  Channel& channel() { return channel_; }
  /// Ends it if it still runs, and says how it ended. One that is stuck in the kernel is left behind.
  std::string stop();

 private:
  int id_ = -1;
  Channel channel_;
  Seconds grace_;
};

/// Until one of them has something to say, or `until` on the run's clock.
void wait_for(const std::vector<Child*>& children, double until);

/// A child that answers requests in order. It is started when needed, and killed when an answer is late.
class Service {
 public:
  struct Answer {
    Node value;
    std::string error;  ///< if there is no value
    bool late = false;
  };
  using Answerer = std::function<Node(const Node& request)>;
  using Callback = std::function<void(const Answer&)>;

  /// `answerer` runs in the child, and may keep its state there.
  Service(Answerer answerer, fs::path log, Seconds grace = {})
      : answerer_(std::move(answerer)), log_(std::move(log)), grace_(grace) {}

  /// `then` is called exactly once, from poll().
  void ask(const Node& request, double timeout_s, Callback then);
  void poll();
  bool busy() const { return !pending_.empty(); }
  void add_if_busy(std::vector<Child*>& children);
  /// Open requests are answered with an error.
  void stop(const std::string& error = "it was stopped", bool late = false);

 private:
  struct Pending {
    double timeout_s;
    Callback then;
  };

  Answerer answerer_;
  fs::path log_;
  Seconds grace_;
  std::optional<Child> child_;
  std::deque<Pending> pending_;
  double turn_started_ = 0;
};

}  // namespace servefit::qualify
