// Waits and work whose innermost lines are all in the standard library.
#include <cmath>
#include <mutex>
#include <thread>

using namespace std::chrono_literals;

static std::mutex cache;
static volatile double sum;

int main()
{
    cache.lock();
    std::thread reader([] {
        std::lock_guard<std::mutex> held(cache); // lock
    });
    std::this_thread::sleep_for(200ms); // first
    cache.unlock();
    std::this_thread::sleep_for(10ms); // second
    reader.join();
    for (int i = 0; i < 3000000; i++)
        sum = std::sin(i); // compute
}
