#include "qualify/run/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "base/document.h"
#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "qualify/run/clock.h"

namespace servefit::qualify {
namespace {

constexpr Seconds kLongestReaping{2};

// A child must not keep the supervisor's locks, or its standard output, open.
void close_other_descriptors(int kept) {
  std::vector<int> open;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", ignored))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : open) {
    if (descriptor > STDERR_FILENO && descriptor != kept) ::close(descriptor);
  }
}

[[noreturn]] void live_as_child(const Child::Body& body, int socket, int parent, const fs::path& log) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) static_cast<void>(std::signal(number, SIG_IGN));
  int output = ::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666);
  if (output < 0) output = ::open("/dev/null", O_WRONLY);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  close_other_descriptors(socket);
  Channel channel(socket);
  try {
    body(channel);
  } catch (const std::exception& error) {
    channel.send(Node::map({{"error", decode_text(error.what())}}));
  } catch (...) {
    ::_exit(1);
  }
  ::_exit(0);
}

bool reap_within(int id, Seconds patience, int& status) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience.value);
  for (useconds_t pause = 100; ::waitpid(id, &status, WNOHANG) == 0; pause = std::min(2 * pause, 20'000U)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    ::usleep(pause);
  }
  return true;
}

}  // namespace

void Channel::send(const Node& message) const {
  const std::string line = to_json_text(message, 0) + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const auto sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
}

std::optional<Node> Channel::receive(bool block) {
  std::size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    std::array<char, 1 << 14> piece;  // NOLINT(*-member-init): filled by recv
    const auto got = ::recv(socket_, piece.data(), piece.size(), block ? 0 : MSG_DONTWAIT);
    if (got > 0) {
      unread_.append(piece.data(), static_cast<std::size_t>(got));
    } else if (got == 0 || errno != EINTR) {
      ended_ = got == 0 || errno != EAGAIN;
      return {};
    }
  }
  Node message = parse_json(std::string_view(unread_).substr(0, end), "a child process");
  unread_.erase(0, end + 1);
  return message;
}

Child::Child(const Body& body, const fs::path& log, Seconds grace) : grace_(grace) {
  std::array<int, 2> ends = {-1, -1};
  const int parent = ::getpid();
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) id_ = ::fork();
  if (id_ == 0) live_as_child(body, ends[1], parent, log);
  const int fault = errno;
  ::close(ends[1]);
  if (id_ < 0) {
    ::close(ends[0]);
    throw Unavailable("cannot start a child process: " + std::generic_category().message(fault));
  }
  channel_ = Channel(ends[0]);
}

Child::~Child() {
  stop();
  ::close(channel_.socket());
}

std::string Child::stop() {
  if (id_ < 0) return "has ended";
  const int id = std::exchange(id_, -1);
  int status = 0;
  ::shutdown(channel_.socket(), SHUT_RDWR);
  ::kill(id, SIGTERM);
  if (!reap_within(id, grace_, status)) {
    ::kill(id, SIGKILL);
    if (!reap_within(id, kLongestReaping, status)) return "could not be killed";
  }
  return ProcessEnd{.code = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                    .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0}
      .describe();
}

void wait_for(const std::vector<Child*>& children, double until) {
  std::vector<pollfd> events;
  std::vector<int> ids;
  for (Child* child : children) {
    events.push_back({child->channel().socket(), POLLIN, 0});
    ids.push_back(child->id());
  }
  wait(events.data(), ids.data(), static_cast<int>(ids.size()), until);
}

void Service::ask(const Node& request, double timeout_s, Callback then) {
  const auto serve = [this](Channel& channel) {
    while (const std::optional<Node> next = channel.receive(true))
      channel.send(Node::map({{"value", answerer_(*next)}}));
  };
  if (!child_) child_.emplace(serve, log_, grace_);
  if (!busy()) turn_started_ = now();
  pending_.push_back({timeout_s, std::move(then)});
  child_->channel().send(request);
}

void Service::poll() {
  while (busy() && child_) {
    const std::optional<Node> message = child_->channel().receive(false);
    if (!message) {
      const double timeout_s = pending_.front().timeout_s;
      if (child_->channel().ended()) return stop("its process " + child_->stop());
      if (now() - turn_started_ >= timeout_s) stop(fmt::format("no answer within {:g} s", timeout_s), true);
      return;
    }
    if (const Node* error = message->find("error")) return stop(error->text());
    const Callback then = std::move(pending_.front().then);
    pending_.pop_front();
    turn_started_ = now();
    then({message->at("value")});
  }
}

void Service::add_if_busy(std::vector<Child*>& children) {
  if (busy() && child_) children.push_back(&*child_);
}

void Service::stop(const std::string& error, bool late) {
  child_.reset();
  for (const Pending& open : std::exchange(pending_, {})) open.then({{}, error, late});
}

}  // namespace servefit::qualify
