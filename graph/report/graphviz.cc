#include "graphkit/graph/report/graphviz.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

namespace graphkit::report {

absl::StatusOr<Json> LayOut(const std::string& program, const std::string& dot) {
  using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;
  const File in(std::tmpfile());
  const File out(std::tmpfile());
  GRAPHKIT_REQUIRE(in && out && std::fwrite(dot.data(), 1, dot.size(), in.get()) == dot.size() &&
                       std::fseek(in.get(), 0, SEEK_SET) == 0,
                   "cannot write a temporary file: ", std::strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::array<std::string, 2> words = {program, "-Tjson0"};
  const std::array<char*, 3> argv = {words[0].data(), words[1].data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  GRAPHKIT_REQUIRE(error == 0, "install Graphviz, whose program ", Quote(program),
                   " cannot be run: ", std::strerror(error));
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  GRAPHKIT_REQUIRE(std::fseek(out.get(), 0, SEEK_SET) == 0, "cannot read a temporary file");
  Json layout = Json::parse(out.get(), nullptr, /*allow_exceptions=*/false);
  GRAPHKIT_REQUIRE(layout.is_object(), "Graphviz's ", Quote(program), " gave no layout");
  return layout;
}

}  // namespace graphkit::report
