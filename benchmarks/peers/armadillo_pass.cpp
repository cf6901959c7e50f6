// Prints Armadillo's seconds per EM pass. Usage: armadillo_pass ROWS_FILE N D K diag|full
#include <armadillo>
#include <string>

template <class Model> double seconds_per_pass(const arma::mat& rows, int k) {
    Model start;
    start.learn(rows, k, arma::eucl_dist, arma::static_subset, 1, 0, 1e-6, false);
    auto seconds = [&](int passes) {
        double best = 1e9;
        for (int repeat = 0; repeat < 2; repeat++) {
            Model model = start;
            arma::wall_clock clock;
            clock.tic();
            model.learn(rows, k, arma::eucl_dist, arma::keep_existing, 0, passes, 1e-6, false);
            best = std::min(best, clock.toc());
        }
        return best;
    };
    return (seconds(3) - seconds(1)) / 2;
}

int main(int, char** arguments) {
    arma::mat rows;
    rows.load(arguments[1], arma::raw_binary);
    rows.reshape(std::stoi(arguments[3]), std::stoi(arguments[2]));
    int k = std::stoi(arguments[4]);
    bool is_full = std::string(arguments[5]) == "full";
    std::cout << (is_full ? seconds_per_pass<arma::gmm_full>(rows, k)
                          : seconds_per_pass<arma::gmm_diag>(rows, k));
}
